#pragma once

#include <hivekad/result.hpp>

#include "dhtnode/settings.hpp"

namespace hivekad::tools {

/// Fails if two of the addresses in `listen` and `admin` need the same port of one interface.
/// No name is looked up.
Result<> check_ports_differ(const DaemonSettings& settings);

}  // namespace hivekad::tools
