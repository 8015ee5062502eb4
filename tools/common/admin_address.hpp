#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <hivekad/address.hpp>
#include <hivekad/result.hpp>

// Where a daemon's admin server is.

namespace hivekad::tools {

/// HOST:PORT, from that, from a bare port on loopback, or from the URL that the daemon logs.
/// Nothing is looked up.
Result<std::string> parse_admin_address(std::string_view text);

/// The IP addresses of HOST:PORT, at least one, with IPv4 first. It blocks.
Result<std::vector<Address>> resolve_admin_address(const std::string& address);

}  // namespace hivekad::tools
