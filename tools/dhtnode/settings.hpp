#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/node_options.hpp>

#include "common/logging.hpp"
#include "common/options.hpp"

namespace hivekad::tools {

struct DaemonSettings {
  /// The daemon serves whether or not it has joined, and keeps trying.
  NodeOptions node{.listen = {}, .wait_for_join = false, .relay = {.serve = true}};
  /// As `node.identity_file`, but made as RSA, the only kind that hivemind reads.
  std::filesystem::path identity_path;
  std::optional<Duration> refresh_period;
  /// HOST:PORT, or empty for no admin server.
  std::string admin;
  std::vector<std::string> admin_names;
  LogFormat log_format = LogFormat::text;
  bool check_only = false;
};

Options daemon_options(DaemonSettings& settings);

/// Fills in the defaults that the options leave open, and checks what no single one can.
Result<> complete(DaemonSettings& settings);

/// The settings in force, as the lines of a config file.
std::string describe(const DaemonSettings& settings);

}  // namespace hivekad::tools
