#pragma once

#include <string>

#include "dhttool/inspect/probe.hpp"

// What doctor tells the user to do. The remedy for the likeliest cause comes first.

namespace hivekad::tools {

/// For the errno of a TCP connection that failed.
std::string advice_on_connecting(int error, const Address& seed, const Probe& probe);

/// For a handshake or a first request that failed.
std::string advice_on_talking(const Error& error, const Probe& probe);

/// For a seed that could not dial us.
std::string advice_on_dial_back(const Probe& probe);

}  // namespace hivekad::tools
