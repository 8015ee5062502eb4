// The salvage command.

#include <hivekad/errors.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/text.hpp>

#include "common/console.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/records/node_records.hpp"

namespace hivekad::tools {
namespace {

struct SalvageStore {
  std::filesystem::path data_dir;

  Options options() {
    return {
        {"--data-dir", "DIR", "The folder of a node that is stopped", into(data_dir, parse_path)}};
  }

  Result<> run(Report& report) {
    if (data_dir.empty()) return fail(ErrorCode::invalid_argument, "give --data-dir DIR");
    // A store that is used without a node has no data folder around it.
    std::error_code unknown;
    const bool is_store = std::filesystem::exists(data_dir / "HIVEKAD", unknown);
    const auto folder = is_store ? data_dir : store_folder_in(data_dir);
    const auto salvage = folder ? salvage_disk_store(*folder) : folder.error();
    if (!salvage) return salvage.error();

    const auto& [records, damaged_files, old_files] = *salvage;
    report.add({{"records", records},
                {"damaged_files", List(damaged_files.begin(), damaged_files.end())},
                {"old_files", printable(old_files.string())}});
    if (report.is_json()) return {};
    for (const std::string& name : damaged_files) {
      print_line(fmt::format("could not read all of {}", printable(name)));
    }
    print_line(
        fmt::format("salvaged {}; once the node runs, its swarm sends it those that it lacks",
                    count_of(records, "record")));
    print_line(fmt::format("the old files are in {}, which you may delete",
                           printable(old_files.string())));
    return {};
  }
};

}  // namespace

Command salvage_command(Report& report) {
  return command_of<SalvageStore>("salvage",
                                  "Make a damaged store anew from what can be read in it",
                                  "  dhttool salvage --data-dir state", report);
}

}  // namespace hivekad::tools
