// The export command.

#include <hivekad/errors.hpp>
#include <hivekad/files.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "common/units.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/records/backup_file.hpp"
#include "dhttool/records/source.hpp"

namespace hivekad::tools {
namespace {

/// A backup has a swarm's records, unencrypted.
constexpr unsigned kOwnerOnly = 0600;

struct ExportRecords {
  std::filesystem::path file;
  RecordSource source;

  Options options() {
    return concat(
        {{{"FILE", "", "Appears only when it is whole, for its owner alone; - is standard output",
           into(file, parse_path)}},
         source.options()});
  }

  Result<> run(Report& report) { return file == "-" ? to_output(report) : to_file(report); }

  Result<> to_output(const Report& report) {
    if (report.is_json() || output_is_terminal()) {
      return fail(ErrorCode::invalid_argument, "a backup is binary, and cannot go {}",
                  report.is_json() ? "to standard output with --json" : "to a terminal");
    }
    BackupWriter writer([](std::string_view bytes) {
      print(bytes);
      return Result<>();
    });
    return copy_to(writer);
  }

  Result<> to_file(Report& report) {
    DraftFile draft(file);
    if (auto opened = draft.open(kOwnerOnly); !opened) return opened;
    std::uint64_t size = 0;
    BackupWriter writer([&](std::string_view bytes) {
      return draft.write(std::exchange(size, size + bytes.size()), bytes);
    });
    if (auto copied = copy_to(writer); !copied) return copied;
    if (auto synced = draft.sync(); !synced) return synced;
    if (auto published = draft.publish(); !published) return published;

    report.add(source.document());
    report.add({{"records", writer.records()}, {"bytes", size}});
    if (!report.is_json()) {
      const std::size_t nodes = source.node_count();
      print_line(fmt::format("exported {}{} to {} ({})", count_of(writer.records(), "record"),
                             nodes > 1 ? " from " + count_of(nodes, "node") : "",
                             printable(file.string()), format_size(size)));
    }
    return {};
  }

  Result<> copy_to(BackupWriter& writer) {
    if (auto opened = source.open(); !opened) return opened;
    if (auto begun = writer.begin(source.first_node_id(), unix_now()); !begun) return begun;
    const auto copied = source.for_each_page(std::bind_front(&BackupWriter::add, &writer));
    return copied ? writer.end() : copied;
  }
};

}  // namespace

Command export_command(Report& report) {
  return command_of<ExportRecords>("export",
                                   "Write the live records of one or more nodes to a backup file",
                                   R"(  dhttool export records.backup --data-dir state
  dhttool export swarm.backup --admin 192.0.2.1:4080 --admin 192.0.2.2:4080
  dhttool export - --admin 4080 | gzip > records.backup.gz)",
                                   report);
}

}  // namespace hivekad::tools
