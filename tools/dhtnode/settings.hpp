#pragma once

#include <string>

#include <hivekad/node_options.hpp>

#include "common/options.hpp"

namespace hivekad::tools {

struct DaemonSettings {
  /// The daemon serves whether or not it has joined, and keeps trying.
  NodeOptions node{.listen = {}, .wait_for_join = false};
  bool check_only = false;
};

Options daemon_options(DaemonSettings& settings);

/// Fills in the defaults that the options leave open, and checks what no single one can.
Result<> complete(DaemonSettings& settings);

/// The settings in force, as the lines of a config file.
std::string describe(const DaemonSettings& settings);

}  // namespace hivekad::tools
