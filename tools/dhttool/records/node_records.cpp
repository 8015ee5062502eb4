#include "dhttool/records/node_records.hpp"

#include <system_error>
#include <utility>

#include <hivekad/data_dir.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/record_pages.hpp"
#include "dhttool/admin_client.hpp"

namespace hivekad::tools {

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

Result<NodeRecords> NodeRecords::in_folder(const std::filesystem::path& data_dir) {
  const auto folder = store_folder_in(data_dir);
  if (!folder) return folder.error();
  auto store = open_disk_store(*folder, {.read_only = true});
  if (!store) return store.error();
  for (const Error& warning : (*store)->take_warnings()) print_notice("dhttool", warning.message);
  NodeRecords node;
  node.node_id_ = (*store)->node_id();
  node.store_ = std::move(*store);
  node.opened_ = unix_now();
  if (const auto first = node.read({}); !first) return first.error();
  return node;
}

Result<NodeRecords> NodeRecords::at_admin(const std::string& address, Duration timeout) {
  NodeRecords node;
  node.admin_ = address;
  node.timeout_ = timeout;
  if (const auto first = node.read({}); !first) return first.error();
  return node;
}

Result<std::vector<Record>> NodeRecords::take_page() {
  while (page_.records.empty() && page_.next) {
    const ScanPosition from = *page_.next;
    if (const auto more = read(from); !more) return more.error();
  }
  return std::exchange(page_.records, {});
}

Result<> NodeRecords::read(const ScanPosition& from) {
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

}  // namespace hivekad::tools
