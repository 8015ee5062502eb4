#include "common/logging.hpp"

#include <array>
#include <memory>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

#include "common/options.hpp"

namespace hivekad::tools {
namespace {

// Both in the order of LogLevel.
constexpr std::array<std::string_view, 4> kNames = {"debug", "info", "warning", "error"};
constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                spdlog::level::err};

// Both in the order of LogFormat.
constexpr std::array<std::string_view, 2> kFormats = {"text", "json"};
constexpr std::array kPatterns = {"%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v",
                                  R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})"};

}  // namespace

Result<LogLevel> parse_log_level(std::string_view text) {
  if (lower_case(text) == "warn") return LogLevel::warning;
  const auto index = parse_choice(text, {kNames.begin(), kNames.end()});
  if (!index) return index.error();
  return static_cast<LogLevel>(*index);
}

std::string_view name_of(LogLevel level) {
  return kNames.at(static_cast<std::size_t>(level));
}

Result<LogFormat> parse_log_format(std::string_view text) {
  const auto index = parse_choice(text, {kFormats.begin(), kFormats.end()});
  if (!index) return index.error();
  return static_cast<LogFormat>(*index);
}

std::string_view name_of(LogFormat format) {
  return kFormats.at(static_cast<std::size_t>(format));
}

LogSink standard_error_log(LogLevel least, LogFormat format) {
  auto logger =
      std::make_shared<spdlog::logger>("", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
  logger->set_pattern(kPatterns.at(static_cast<std::size_t>(format)),
                      spdlog::pattern_time_type::utc);
  logger->set_level(kLevels.at(static_cast<std::size_t>(least)));
  return [logger, format](LogLevel level, std::string_view line) {
    const std::string safe = format == LogFormat::json ? to_json(printable(line)) : printable(line);
    logger->log(kLevels.at(static_cast<std::size_t>(level)), spdlog::string_view_t(safe));
  };
}

}  // namespace hivekad::tools
