#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "coordination/board.hpp"
#include "core/errors.hpp"

// What the waits of barriers, registries and events have in common.

namespace hivekad::coordination {

inline Error wait_cancelled() {
  return {ErrorCode::cancelled, "the wait was cancelled"};
}

/// Without overflow for a timeout of Duration::max().
inline Instant after(Instant now, Duration timeout) {
  return now + std::clamp<Duration>(timeout, {}, std::chrono::years(100));
}

/// Fails only if it is stopped.
inline Result<> sleep(const WaitOptions& length) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, length.stop, length.timeout, [] { return false; });
  return length.stop.stop_requested() ? wait_cancelled() : Result<>();
}

/// Whether trying again cannot help.
inline bool is_final(const Error& error) {
  return error.code == ErrorCode::cancelled || error.code == ErrorCode::would_deadlock ||
         error.code == ErrorCode::invalid_argument;
}

/// The clock of one call that may take many steps.
class Patience {
 public:
  Patience(Board& board, const WaitOptions& options)
      : board_(board), options_(options), end_(after(board.now(), options.timeout)) {}

  bool is_over() const { return board_.now() >= end_; }
  Instant end() const { return end_; }
  WaitOptions until(Instant when) const {
    return {std::max(std::min(when, end_) - board_.now(), Duration()), options_.stop};
  }

  /// For a store or a read: enough to finish even at the deadline, so that what is there already is
  /// found, and little enough that a stop is soon noticed.
  Duration for_one_step() const {
    return std::clamp<Duration>(end_ - board_.now(), std::chrono::seconds(4),
                                std::chrono::seconds(10));
  }

  /// Waits before another try, longer each time.
  Result<> back_off() {
    pause_ = std::min<Duration>(2 * pause_, std::chrono::seconds(1));
    return board_.pause(
        until(board_.now() + pause_ / 2 + Duration(board_.random() % pause_.count())));
  }

  /// `trouble` is why the swarm gave no answer at the last try, if so.
  Error timed_out(std::string_view waiting_for, const std::optional<Error>& trouble) const {
    return fail(ErrorCode::timed_out, "timed out after {:g} s {}{}", to_seconds(options_.timeout),
                waiting_for, trouble ? " (" + trouble->message + ")" : "");
  }

 private:
  Board& board_;
  WaitOptions options_;
  Instant end_;
  Duration pause_ = std::chrono::milliseconds(10);
};

}  // namespace hivekad::coordination
