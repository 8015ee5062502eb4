#pragma once

#include <string>

#include <hivekad/node_options.hpp>

#include "common/options.hpp"

namespace hivekad::tools {

/// The options about relays and reachability.
Options relay_flags(NodeOptions& node);

/// Their values, as the lines of a config file.
std::string describe_relay_flags(const NodeOptions& node);

}  // namespace hivekad::tools
