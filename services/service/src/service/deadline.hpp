#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <string_view>

#include <hivekad/back_off.hpp>
#include <hivekad/errors.hpp>

#include "service/transport.hpp"

namespace hivekad::service {

/// Whether trying again cannot help.
inline bool is_final(const Error& error) {
  return error.code == ErrorCode::cancelled || error.code == ErrorCode::invalid_argument;
}

/// The clock and the stop token of one call that takes many steps.
class Deadline {
 public:
  /// What a step gets from a call whose timeout is zero, which means "try once, and wait for
  /// nobody".
  static constexpr Duration kSingleTry = std::chrono::seconds(4);

  Deadline(Transport& transport, const WaitOptions& options)
      : transport_(transport),
        options_(options),
        end_(deadline_after(transport.now(), options.timeout)) {}

  Duration timeout() const { return options_.timeout; }
  Instant end() const { return end_; }
  bool is_over() const { return transport_.now() >= end_; }
  bool allows_step() const { return is_single_try() || !is_over(); }

  /// For a wait that ends then, or at the deadline.
  WaitOptions until(Instant when) const {
    return {std::max(std::min(when, end_) - transport_.now(), Duration()), options_.stop};
  }

  /// For a store or a read. One that hangs is given up in time to try again.
  CallOptions step() const {
    const WaitOptions rest = until(transport_.now() + std::chrono::seconds(10));
    return {is_single_try() ? kSingleTry : rest.timeout, rest.stop};
  }

  /// Waits before another try, longer each time.
  Task<Result<>> back_off() {
    const Duration pause = hivekad::back_off(++failures_, std::chrono::milliseconds(30),
                                             std::chrono::seconds(1), transport_.random());
    return transport_.sleep(until(transport_.now() + pause));
  }

  /// Notes why the latest step failed, or that it did not. A step that the deadline cut short does
  /// not replace a better reason.
  void note(const std::optional<Error>& error) {
    const bool was_cut_short = error && error->code == ErrorCode::timed_out && is_over();
    if (!was_cut_short) {
      last_error_ = error;
    } else if (!last_error_) {
      last_error_ = Error{ErrorCode::timed_out, "the last request had no answer yet"};
    }
  }
  const std::optional<Error>& last_error() const { return last_error_; }

  Error timed_out(std::string_view waiting_for) const {
    return fail(ErrorCode::timed_out, "timed out after {:g} s {}{}", to_seconds(options_.timeout),
                waiting_for, last_error_ ? " (" + last_error_->message + ")" : "");
  }

 private:
  bool is_single_try() const { return options_.timeout <= Duration::zero(); }

  Transport& transport_;
  WaitOptions options_;
  Instant end_;
  unsigned failures_ = 0;
  std::optional<Error> last_error_;
};

}  // namespace hivekad::service
