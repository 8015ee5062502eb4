#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <hivekad/node_options.hpp>

#include "common/options.hpp"

namespace hivekad::tools {

/// That port on all interfaces, over IPv4 and IPv6.
std::vector<std::string> everywhere(std::size_t port);

/// --listen and --announce, for a node that accepts connections. `usual` describes the default.
Options address_options(NodeOptions& node, std::string_view usual);

/// --use-auto-relay and --relay.
Options auto_relay_options(RelayOptions& relay);
/// For dhttool, whose nodes do not relay for others unless they are asked to.
Option relay_service_option(RelayOptions& relay);
Option identity_option(NodeOptions& node);

/// The options that both programs have for the node that they run.
Options node_flags(NodeOptions& node);

/// A multiaddr or HOST:PORT, as a multiaddr. Nothing is looked up.
Result<std::string> parse_address(std::string_view text);

}  // namespace hivekad::tools
