#pragma once

#include <chrono>
#include <string>
#include <utility>

#include "dht/context.hpp"

namespace hivekad::dht {

/// Logs the changes of one state that a peer can flip at will, as by joining and leaving. After ten
/// lines in a minute, the rest are logged at debug level, and the last of them is repeated when the
/// minute ends. So the log is not flooded, and still ends with the current state.
class RateLimitedLog {
 public:
  explicit RateLimitedLog(Context& context) : context_(context), overdue_(context.schedule) {}

  void tell(LogLevel level, std::string line) {
    constexpr unsigned kLinesInMinute = 10;
    const Instant now = context_.environment.now();
    if (now >= minute_ends_) {
      minute_ends_ = now + std::chrono::minutes(1);
      lines_ = 0;
      overdue_.cancel();
    }
    if (++lines_ <= kLinesInMinute) return context_.config.log(level, "{}", line);
    context_.config.log(LogLevel::debug, "{}", line);
    overdue_.set(minute_ends_ - now, [this, level, line = std::move(line)] { tell(level, line); });
  }

 private:
  Context& context_;
  Alarm overdue_;
  Instant minute_ends_;
  unsigned lines_ = 0;
};

}  // namespace hivekad::dht
