#pragma once

#include <functional>
#include <string_view>

namespace hivekad {

enum class LogLevel { debug, info, warning, error };

/// Receives one line at a time, with any text from a peer escaped. It must not block.
using LogSink = std::function<void(LogLevel level, std::string_view line)>;

}  // namespace hivekad
