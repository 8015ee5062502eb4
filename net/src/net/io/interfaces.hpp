#pragma once

#include <vector>

#include <hivekad/result.hpp>

#include "net/multiaddr.hpp"

namespace hivekad::net {

/// This machine's IP addresses, each with port 0, and those that lead farthest first: the interface
/// of the default route, then others with a carrier, then those without, and loopback last.
Result<std::vector<Multiaddr>> list_interfaces();

}  // namespace hivekad::net
