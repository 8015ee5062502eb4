#pragma once

#include <functional>
#include <list>
#include <memory>
#include <stop_token>

#include "service/transport.hpp"

namespace hivekad::service {

/// A token that is stopped when either of two others is, for as long as this object exists.
class EitherStop {
 public:
  EitherStop(const std::stop_token& first, const std::stop_token& second)
      : on_first_(first, Relay{source_}), on_second_(second, Relay{source_}) {}

  std::stop_token token() const { return source_.get_token(); }

 private:
  struct Relay {
    std::stop_source target;
    void operator()() { target.request_stop(); }
  };

  std::stop_source source_;
  std::stop_callback<Relay> on_first_;
  std::stop_callback<Relay> on_second_;
};

/// A condition variable for coroutines. On the loop only.
class Condition {
 public:
  explicit Condition(Transport& transport) : transport_(transport) {}

  /// Ends once `is_met` is true, at once or at a notify(). Otherwise it fails with `timed_out` or
  /// `cancelled`. The waiter has to keep this object alive.
  Task<Result<>> wait(std::function<bool()> is_met, const WaitOptions& options);
  /// Resumes, in the order of their waiting, the waiters whose conditions are met.
  void notify();

 private:
  struct Waiter {
    std::function<bool()> is_met;
    Callback<Result<>> done;
    std::stop_source is_over;
  };

  static Task<Result<>> expire(Transport& transport, std::shared_ptr<Waiter> waiter,
                               WaitOptions options);

  Transport& transport_;
  /// Each belongs to its expire().
  std::list<std::weak_ptr<Waiter>> waiters_;
  bool is_notifying_ = false;
  bool needs_another_pass_ = false;
};

}  // namespace hivekad::service
