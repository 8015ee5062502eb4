#pragma once

#include <chrono>

#include <hivekad/log.hpp>
#include <hivekad/time.hpp>

namespace hivekad::tools {

/// Passes on 20 lines of a kind in each period, so that nothing can flood the log or drown other
/// messages. A line's kind is its level and its first two words. When the period or the last copy
/// of the sink ends, one more line says how many were left out and gives the last of them. Debug
/// lines all pass.
LogSink limited(LogSink sink, Duration period = std::chrono::minutes(1));

}  // namespace hivekad::tools
