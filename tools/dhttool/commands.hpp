#pragma once

#include <memory>
#include <string>
#include <utility>

#include "common/command_line.hpp"
#include "dhttool/report.hpp"

namespace hivekad::tools {

/// Makes a Command of a struct that has `options()` and `run(Report&)`. The Command owns the
/// struct, into which its options point.
template <class Action>
Command command_of(std::string name, std::string summary, std::string examples, Report& report) {
  const auto action = std::make_shared<Action>();
  return {std::move(name), std::move(summary), std::move(examples), action->options(),
          [action, &report] { return action->run(report); }};
}

Command id_command(Report& report);
Command schema_command(Report& report);
Command store_command(Report& report);
Command remove_command(Report& report);
Command get_command(Report& report);
Command holders_command(Report& report);
Command keys_command(Report& report);
Command export_command(Report& report);
Command import_command(Report& report);
Command salvage_command(Report& report);
Command call_command(Report& report);
Command run_command(Report& report);
Command keygen_command(Report& report);
Command identity_command(Report& report);
Command serve_command(Report& report);
Command offers_command(Report& report);
Command fetch_command(Report& report);
Command status_command(Report& report);
Command peers_command(Report& report);
Command map_command(Report& report);
Command doctor_command(Report& report);
Command watch_command(Report& report);
Command barrier_command(Report& report);
Command emit_command(Report& report);
Command listen_command(Report& report);

}  // namespace hivekad::tools
