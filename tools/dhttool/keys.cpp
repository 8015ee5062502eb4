// The keys command, which reads a node's folder and not the network.

#include <system_error>

#include <hivekad/storage.hpp>

#include "common/console.hpp"
#include "common/units.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "dht/validators/tags.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/owners.hpp"

namespace hivekad::tools {
namespace {

// The most that is in memory at a time.
constexpr std::size_t kKeysPerPage = 64;
constexpr std::size_t kPageBytes = std::size_t{1} << 20;

constexpr std::string_view kRow = "{:<40}  {:<16}  {:>8}  {:>6}  {}";

using RecordVisitor = std::function<void(const Record&)>;

Result<> visit_records(Store& store, const Id& key, UnixTime now, const RecordVisitor& visit) {
  std::string after;
  while (output_is_open()) {
    const auto page = store.read(key, now, {.after = after, .page_bytes = kPageBytes});
    if (!page) return page.error();
    // Beside subkeys, a plain record is only the trace of a value that they replaced.
    const bool alone = page->records.size() == 1 && !page->more;
    for (const Record& record : page->records) {
      if (!record.is_plain() || alone) visit(record);
    }
    if (!page->more) break;
    after = page->records.back().subkey;
  }
  return {};
}

Result<> visit_records(Store& store, UnixTime now, const RecordVisitor& visit) {
  Id from;
  while (output_is_open()) {
    auto keys = store.keys(from, kKeysPerPage + 1);
    if (!keys) return keys.error();
    const bool more = keys->size() > kKeysPerPage;
    if (more) {
      from = keys->back();
      keys->pop_back();
    }
    for (const Id& key : *keys) {
      if (auto visited = visit_records(store, key, now, visit); !visited) return visited;
    }
    if (!more) break;
  }
  return {};
}

Map document_of(const Record& record, UnixTime now) {
  Map document = tools::document_of(dht::to_item(record));
  document.emplace(document.begin(), "key_id", record.key.hex());
  document.emplace_back("size", record.value.size());
  document.emplace_back("seconds_left", record.expiration - now);
  return document;
}

struct ListKeys {
  std::filesystem::path data_dir;
  bool full = false;

  Options options() {
    return {{.name = "--data-dir",
             .value_name = "DIR",
             .help = "The node's folder; the node may be running",
             .set = into(data_dir, parse_path),
             .required = true},
            {"--full", "", "Do not cut long subkeys and values short", into(full, parse_bool)}};
  }

  Result<> run(Report& report) const {
    const auto folder = data_dir / "records";
    if (std::error_code error; !std::filesystem::exists(folder, error) && !error) {
      return fail(ErrorCode::invalid_argument, "{} is not a node's --data-dir: {}",
                  printable(data_dir.string()),
                  std::filesystem::exists(data_dir, error) ? "it has no folder named records"
                                                           : "it does not exist");
    }
    const auto store = open_disk_store(folder, {.read_only = true});
    if (!store) return store.error();

    const UnixTime now = unix_now();
    if (report.is_json()) {
      report.add({{"node_id", (*store)->node_id().hex()}});
      report.begin_list("records");
      return visit_records(**store, now, [&](const Record& record) {
        report.add_to_list(document_of(record, now));
      });
    }
    print_line(fmt::format(kRow, "KEY ID", "SUBKEY", "SIZE", "LEFT", "VALUE"));
    return visit_records(**store, now, [&](const Record& record) { print_row(record, now); });
  }

  void print_row(const Record& record, UnixTime now) const {
    constexpr std::size_t kPreviewBytes = 80;
    const std::size_t width = full ? std::string::npos : kPreviewBytes;
    const Item item = dht::to_item(record);
    print_line(fmt::format(kRow, record.key.hex(), record.is_plain() ? "-" : label_of(item, width),
                           format_size(record.value.size()),
                           format_seconds(record.expiration - now),
                           printable(item.value.to_literal(), width)));
  }
};

}  // namespace

Command keys_command(Report& report) {
  return command_of<ListKeys>("keys", "List what a node holds, whether it is running or stopped",
                              R"(  dhttool keys --data-dir state
  dhttool keys --data-dir state --json > records.json)",
                              report);
}

}  // namespace hivekad::tools
