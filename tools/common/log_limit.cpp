#include "common/log_limit.hpp"

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include <fmt/format.h>

namespace hivekad::tools {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kLinesOfKind = 20;
/// Past this, the lines of any new kinds count as one kind for each level.
constexpr std::size_t kMaxKinds = 64;

class LogLimit {
 public:
  LogLimit(LogSink sink, Duration period) : sink_(std::move(sink)), period_(period) {}

  void add(LogLevel level, std::string_view line) {
    if (level == LogLevel::debug) return sink_(level, line);
    const std::lock_guard lock(mutex_);
    if (Clock::now() >= period_ends_) begin_period();
    std::pair name(level, std::string(line.substr(0, line.find(' ', line.find(' ') + 1))));
    if (kinds_.size() >= kMaxKinds && !kinds_.contains(name)) name.second.clear();
    Kind& kind = kinds_[name];
    if (++kind.lines <= kLinesOfKind) return sink_(level, line);
    kind.last = line;
    // Most nodes never get here, and are spared the thread.
    if (reporter_.joinable()) return;
    reporter_ = std::jthread([this](const std::stop_token& stop) { report(stop); });
  }

 private:
  struct Kind {
    std::size_t lines = 0;
    std::string last;
  };

  /// Ends periods on time, since the last line that was left out may tell how things stand.
  void report(const std::stop_token& stop) {
    std::condition_variable_any never;
    std::unique_lock lock(mutex_);
    for (bool is_over = false; !is_over;) {
      never.wait_until(lock, stop, Clock::time_point(period_ends_), [] { return false; });
      is_over = stop.stop_requested();
      if (is_over || Clock::now() >= period_ends_) begin_period();
    }
  }

  void begin_period() {
    period_ends_ = Clock::now() + period_;
    for (const auto& [name, kind] : std::exchange(kinds_, {})) {
      if (kind.lines <= kLinesOfKind) continue;
      sink_(name.first, fmt::format("similar lines left out: {}; the last was: {}",
                                    kind.lines - kLinesOfKind, kind.last));
    }
  }

  const LogSink sink_;
  const Duration period_;
  std::mutex mutex_;
  Clock::time_point period_ends_;
  std::map<std::pair<LogLevel, std::string>, Kind> kinds_;
  std::jthread reporter_;
};

}  // namespace

LogSink limited(LogSink sink, Duration period) {
  return [limit = std::make_shared<LogLimit>(std::move(sink), period)](
             LogLevel level, std::string_view line) { limit->add(level, line); };
}

}  // namespace hivekad::tools
