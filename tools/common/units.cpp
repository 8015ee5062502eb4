#include "common/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/options.hpp"

namespace hivekad::tools {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr double kMinute = 60;
constexpr double kHour = 60 * kMinute;
constexpr double kDay = 24 * kHour;
constexpr double kYear = 365 * kDay;
/// Leaves room to add a Duration to any clock's reading.
constexpr double kMaxSeconds = 100 * kYear;

constexpr auto kTimeUnits = std::to_array<Unit>(
    {{"ms", 1e-3}, {"s", 1}, {"m", kMinute}, {"min", kMinute}, {"h", kHour}, {"d", kDay}});

// "64K" and "64M" are left out: people mean either of two things by them.
constexpr auto kSizeUnits = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"kb", 1e3},
                                                 {"mb", 1e6},
                                                 {"gb", 1e9},
                                                 {"tb", 1e12},
                                                 {"kib", 0x1p10},
                                                 {"mib", 0x1p20},
                                                 {"gib", 0x1p30},
                                                 {"tib", 0x1p40}});

/// Removes a finite number that is not negative from the front.
std::optional<double> take_number(std::string_view& text) {
  double number = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !std::isfinite(number) || std::signbit(number)) return std::nullopt;
  text = trim(text.substr(static_cast<std::size_t>(stop - text.data())));
  return number;
}

/// Removes a number and its unit from the front, and gives their product.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  const auto number = take_number(text);
  const std::string_view name = text.substr(0, text.find_first_of("0123456789 "));
  const auto unit = std::ranges::find(units, lower_case(name), &Unit::name);
  if (!number || unit == units.end()) return std::nullopt;
  text = trim(text.substr(name.size()));
  return *number * unit->factor;
}

/// "1h30" and "1 000" are refused: a number may lack a unit only when it stands alone.
std::optional<double> sum_of_times(std::string_view text) {
  if (auto rest = text; const auto seconds = take_number(rest)) {
    if (rest.empty()) return seconds;
  }
  double sum = 0;
  do {
    const auto part = take_quantity(text, kTimeUnits);
    if (!part) return std::nullopt;
    sum += *part;
  } while (!text.empty());
  return sum;
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const auto seconds = sum_of_times(trim(text));
  if (!seconds) {
    return fail(ErrorCode::invalid_argument, "{} is not a duration such as 90s, 1.5h or 200ms",
                in_quotes(text));
  }
  if (*seconds < 1e-9 || *seconds > kMaxSeconds) {
    return fail(ErrorCode::invalid_argument, "{} must be above zero and at most 100 years",
                in_quotes(text));
  }
  return std::chrono::round<Duration>(std::chrono::duration<double>(*seconds));
}

Result<std::uint64_t> parse_size(std::string_view text) {
  std::string_view rest = trim(text);
  const auto bytes = take_quantity(rest, kSizeUnits);
  if (!bytes || !rest.empty() || *bytes >= 0x1p63) {
    return fail(ErrorCode::invalid_argument, "{} is not a size such as 512, 64KiB or 2GB",
                in_quotes(text));
  }
  return static_cast<std::uint64_t>(std::llround(*bytes));
}

Result<UnixTime> parse_unix_time(std::string_view text) {
  std::string_view rest = trim(text);
  const auto seconds = take_number(rest);
  if (!seconds || !rest.empty()) {
    return fail(ErrorCode::invalid_argument, "{} is not a number of seconds since 1970",
                in_quotes(text));
  }
  return *seconds;
}

std::string format_seconds(double seconds) {
  if (!(seconds < kMaxSeconds)) return ">100y";
  if (seconds < 10) return fmt::format("{:.1f}s", std::max(seconds, 0.0));
  const auto whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  const auto minutes = std::llround(seconds / kMinute);
  if (minutes < 1440) return fmt::format("{}h{:02}m", minutes / 60, minutes % 60);
  const auto hours = std::llround(seconds / kHour);
  if (hours < 2400) return fmt::format("{}d{:02}h", hours / 24, hours % 24);
  return fmt::format("{}d", hours / 24);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{}B", bytes);
  auto size = static_cast<double>(bytes) / 1024;
  std::string_view prefixes = "KMGTPE";
  while (size >= 1024) {
    size /= 1024;
    prefixes.remove_prefix(1);
  }
  return fmt::format("{:.1f}{}iB", size, prefixes[0]);
}

}  // namespace hivekad::tools
