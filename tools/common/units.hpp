#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>
#include <hivekad/time.hpp>

namespace hivekad::tools {

/// "90", "90s", "1.5h", "200ms" or "1h30m". It must be above zero.
Result<Duration> parse_duration(std::string_view text);
/// "512", "64KiB" or "2GB".
Result<std::uint64_t> parse_size(std::string_view text);
/// Seconds since 1970, to the nearest float.
Result<UnixTime> parse_unix_time(std::string_view text);

/// Rounded for people, as in "4m59s". Any double will do, since peers choose expirations.
std::string format_seconds(double seconds);
/// Rounded for people, as in "1.5KiB".
std::string format_size(std::uint64_t bytes);

}  // namespace hivekad::tools
