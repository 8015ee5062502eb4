#pragma once

#include <string>
#include <string_view>

#include <hivekad/node_options.hpp>

#include "common/options.hpp"

namespace hivekad::tools {

/// A port goes after it.
inline constexpr std::string_view kAllInterfaces = "/ip4/0.0.0.0/tcp/";

/// --listen and --announce, for a node that accepts connections.
Options address_options(NodeOptions& node);

/// The options that both programs have for the node that they run.
Options node_flags(NodeOptions& node);

/// A multiaddr or HOST:PORT, as a multiaddr. Nothing is looked up.
Result<std::string> parse_address(std::string_view text);

}  // namespace hivekad::tools
