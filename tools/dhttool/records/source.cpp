#include "dhttool/records/source.hpp"

#include <system_error>
#include <utility>

#include <hivekad/data_dir.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/record_pages.hpp"
#include "common/units.hpp"
#include "dhttool/admin_client.hpp"

namespace hivekad::tools {

Options RecordSource::options() {
  return {{"--data-dir", "DIR", "The node's folder; the node may be running",
           into(data_dir_, parse_path)},
          admin_option(admin_),
          {"--timeout", "DURATION", "With --admin, give up if one page takes this long (30s)",
           into(timeout_, parse_duration)}};
}

Result<> RecordSource::open() {
  if (data_dir_.empty() == admin_.empty()) {
    return fail(ErrorCode::invalid_argument, "give --data-dir DIR or --admin HOST:PORT{}",
                admin_.empty() ? "" : ", not both");
  }
  if (admin_.empty()) {
    if (auto opened = open_folder(); !opened) return opened;
  }
  return read({});
}

Result<std::filesystem::path> store_folder_in(const std::filesystem::path& data_dir) {
  auto folder = records_folder(data_dir);
  if (std::error_code error; !std::filesystem::exists(folder, error) && !error) {
    return fail(ErrorCode::invalid_argument, "{} is not a node's --data-dir: {}",
                printable(data_dir.string()),
                std::filesystem::exists(data_dir, error) ? "it has no folder named records"
                                                         : "it does not exist");
  }
  return folder;
}

Result<> RecordSource::open_folder() {
  const auto folder = store_folder_in(data_dir_);
  if (!folder) return folder.error();
  auto store = open_disk_store(*folder, {.read_only = true});
  if (!store) return store.error();
  store_ = std::move(*store);
  for (const Error& warning : store_->take_warnings()) print_notice("dhttool", warning.message);
  node_id_ = store_->node_id();
  opened_ = unix_now();
  return {};
}

Result<> RecordSource::read(const ScanPosition& from) {
  if (store_) {
    auto page = hivekad::scan(*store_, opened_, {from});
    if (!page) return Error{ErrorCode::local_failure, page.error().message};
    page_ = std::move(*page);
    return {};
  }
  const auto body = admin_get_bytes(admin_, "/api/export?from=" + cursor_of(from), timeout_);
  if (!body) return body.error();
  auto page = decode_page(*body);
  if (!page) return page.error().within("the admin address " + admin_);
  if (node_id_ != Id() && node_id_ != page->node_id) {
    return fail(ErrorCode::unreachable, "another node has taken over the admin address {}", admin_);
  }
  node_id_ = page->node_id;
  page_ = std::move(page->scan);
  return {};
}

Result<> RecordSource::for_each_page(const std::function<Result<>(std::vector<Record>)>& visit) {
  for (;;) {
    auto [records, next] = std::exchange(page_, {});
    if (auto visited = visit(std::move(records)); !visited) return visited;
    if (!next || !output_is_open()) return {};
    if (auto more = read(*next); !more) return more;
  }
}

}  // namespace hivekad::tools
