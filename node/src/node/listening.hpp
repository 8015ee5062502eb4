#pragma once

#include <vector>

#include "net/host.hpp"
#include "node/data_dir.hpp"

namespace hivekad::node {

// Each with a free port.
std::vector<net::Multiaddr> loopback_only();
std::vector<net::Multiaddr> everywhere();

/// Listens on each address. For port 0 it prefers the port that it had last time, so that peers
/// who remember this node find it again. `::` after `0.0.0.0` prefers the same port, and is left
/// out on a machine without IPv6.
Result<> listen(net::Host& host, const std::vector<net::Multiaddr>& addresses,
                const DataDir& folder, const Logger& log);

}  // namespace hivekad::node
