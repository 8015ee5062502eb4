#include "service/condition.hpp"

#include <utility>

namespace hivekad::service {

Task<Result<>> Condition::wait(std::function<bool()> is_met, const WaitOptions& options) {
  return Task<Result<>>::from_callback([&](Callback<Result<>> done) {
    if (is_met()) return done({});
    while (!is_notifying_ && !waiters_.empty() && waiters_.back().expired()) waiters_.pop_back();
    const auto waiter = std::make_shared<Waiter>(Waiter{std::move(is_met), std::move(done)});
    waiters_.push_back(waiter);
    static_cast<void>(expire(transport_, waiter, options));
  });
}

Task<Result<>> Condition::expire(Transport& transport, std::shared_ptr<Waiter> waiter,
                                 WaitOptions options) {
  const EitherStop stop(options.stop, waiter->is_over.get_token());
  options.stop = stop.token();
  Result<> outcome = co_await transport.sleep(options);
  if (outcome) outcome = Error{ErrorCode::timed_out, "timed out"};
  if (const auto done = std::exchange(waiter->done, nullptr)) done(outcome);
  co_return outcome;
}

void Condition::notify() {
  // A waiter that is resumed may change things, and notify again.
  needs_another_pass_ = true;
  if (std::exchange(is_notifying_, true)) return;
  while (std::exchange(needs_another_pass_, false)) {
    for (auto next = waiters_.begin(); next != waiters_.end();) {
      const auto waiter = next->lock();
      const bool is_waiting = waiter && waiter->done;
      if (is_waiting && !waiter->is_met()) {
        ++next;
        continue;
      }
      next = waiters_.erase(next);
      if (!is_waiting) continue;
      waiter->is_over.request_stop();
      std::exchange(waiter->done, nullptr)({});
    }
  }
  is_notifying_ = false;
}

}  // namespace hivekad::service
