// The keys command, which reads the nodes that are named and does not join the swarm.

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/owners.hpp"
#include "common/record_pages.hpp"
#include "common/units.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/records/source.hpp"

namespace hivekad::tools {
namespace {

constexpr std::string_view kRow = "{:<40}  {:<16}  {:>8}  {:>6}  {}";

Map record_document(const Record& record, UnixTime now) {
  Map document = document_of(to_item(record));
  document.emplace(document.begin(), "key_id", record.key.hex());
  document.emplace_back("size", record.value.size());
  document.emplace_back("seconds_left", record.ends() - now);
  return document;
}

struct ListKeys {
  RecordSource source;
  bool full = false;

  Options options() {
    const Option full_option = {"--full", "", "Do not cut long subkeys and values short",
                                into(full, parse_bool)};
    return concat({source.options(), {full_option}});
  }

  Result<> run(Report& report) {
    const UnixTime now = unix_now();
    if (auto opened = source.open(); !opened) return opened;
    if (report.is_json()) {
      report.add(source.document());
      report.begin_list("records");
    } else {
      print_line(fmt::format(kRow, "KEY ID", "SUBKEY", "SIZE", "LEFT", "VALUE"));
    }
    return source.for_each_page([&](const std::vector<Record>& records) {
      for (std::size_t i = 0; i < records.size(); ++i) {
        if (!is_listed(records, i, now)) continue;
        report.is_json() ? report.add_to_list(record_document(records[i], now))
                         : print_row(records[i], now);
      }
      return Result<>();
    });
  }

  void print_row(const Record& record, UnixTime now) const {
    constexpr std::size_t kPreviewBytes = 80;
    const std::size_t width = full ? std::string::npos : kPreviewBytes;
    const Item item = to_item(record);
    print_line(fmt::format(kRow, record.key.hex(), record.is_plain() ? "-" : label_of(item, width),
                           format_size(record.value.size()), format_seconds(record.ends() - now),
                           printable(item.value.to_literal(), width)));
  }
};

}  // namespace

Command keys_command(Report& report) {
  return command_of<ListKeys>("keys", "List what one or more nodes hold, running or stopped",
                              R"(  dhttool keys --data-dir state
  dhttool keys --admin 192.0.2.1:4080 --admin 192.0.2.2:4080
  dhttool keys --admin 127.0.0.1:4080 --json > records.json)",
                              report);
}

}  // namespace hivekad::tools
