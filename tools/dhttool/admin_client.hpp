#pragma once

#include <string>

#include <hivekad/time.hpp>
#include <hivekad/value.hpp>

#include "common/options.hpp"

// Asks a running dhtnode, through its --admin address.

namespace hivekad::tools {

/// --admin, which leaves HOST:PORT in `address`.
Option admin_option(std::string& address);

/// The JSON document at a path such as "/api/status". Fails with unreachable if no dhtnode answers
/// there, with timed_out, or with refused and the daemon's reason.
Result<Value> admin_get(const std::string& address, const std::string& path, Duration timeout);

/// The same, for a body of any kind.
Result<std::string> admin_get_bytes(const std::string& address, const std::string& path,
                                    Duration timeout);

/// None if it is missing, since the daemon may be of another release.
const Value& member_of(const Value& document, const char* name);

}  // namespace hivekad::tools
