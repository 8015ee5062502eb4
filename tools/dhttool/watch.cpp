// The watch command.

#include <array>

#include "common/console.hpp"
#include "common/owners.hpp"
#include "dhttool/arguments.hpp"
#include "dhttool/commands.hpp"
#include "dhttool/live_output.hpp"
#include "dhttool/swarm.hpp"

namespace hivekad::tools {
namespace {

std::string_view name_of(Change::Kind kind) {
  constexpr std::array kNames = {"added", "replaced", "renewed", "gone"};
  return kNames.at(static_cast<std::size_t>(kind));
}

struct WatchKey {
  KeyArgument key;
  bool renewals = false;
  LiveOutput output;
  Swarm swarm{kForever};

  Options options() {
    const Option renewals_option = {"--renewals", "", "Also print when only the expiration changes",
                                    into(renewals, parse_bool)};
    return concat({key.options(), {renewals_option}, output.options("changes"), swarm.options()});
  }

  void show(const Change& change, const Report& report) {
    const auto& [kind, item] = change;
    if (kind == Change::Kind::renewed && !renewals) return;
    if (report.is_json()) {
      Map document = document_of(item);
      document.emplace(document.begin(), "change", name_of(kind));
      return output.show(document);
    }
    print_line(fmt::format("{} {}{}", name_of(kind),
                           item.subkey.is_none() ? "" : label_of(item) + ": ",
                           item.value.to_literal()));
    output.end_line();
  }

  Result<> run(Report& report) {
    const auto id = key.read();
    if (!id) return id.error();
    auto node = swarm.join();
    if (!node) return node.error();
    Watch watch = node->watch(*id);
    while (!output.is_over()) {
      const auto changes = watch.next({.timeout = swarm.time_left()});
      if (!changes && changes.error().code != ErrorCode::timed_out) return changes.error();
      if (!changes) return output.timed_out(swarm.timeout());
      for (const Change& change : *changes) {
        if (!output.is_over()) show(change, report);
      }
    }
    return output.outcome();
  }
};

}  // namespace

Command watch_command(Report& report) {
  return command_of<WatchKey>("watch", "Print what a key holds, and then each change and expiry",
                              R"(  dhttool watch workers
  dhttool watch result --count 1 --timeout 10m --json)",
                              report);
}

}  // namespace hivekad::tools
