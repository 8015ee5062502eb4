#pragma once

#include <string_view>

#include <hivekad/log.hpp>
#include <hivekad/result.hpp>

namespace hivekad::tools {

Result<LogLevel> parse_log_level(std::string_view text);
std::string_view name_of(LogLevel level);

enum class LogFormat { text, json };

Result<LogFormat> parse_log_format(std::string_view text);
std::string_view name_of(LogFormat format);

/// Writes lines of level `least` and above to standard error, each with its time, from any thread.
LogSink standard_error_log(LogLevel least, LogFormat format = LogFormat::text);

}  // namespace hivekad::tools
