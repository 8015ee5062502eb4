#include "dht/schedule.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::dht {

void Schedule::wake() {
  const Instant now = environment_.now();
  // Also after an exception, or no alarm would ever ring again.
  struct Finally {
    Schedule& schedule;
    ~Finally() {
      schedule.wake_up_ = Instant::max();
      schedule.ask_for_wake_up();
    }
  } const finally{*this};
  wake_up_ = Instant::min();
  while (!queue_.empty() && queue_.begin()->first <= now) {
    Alarm& alarm = *queue_.begin()->second;
    const auto action = std::move(alarm.action_);
    alarm.cancel();
    action();
  }
}

void Schedule::ask_for_wake_up() {
  if (queue_.empty() || queue_.begin()->first >= wake_up_) return;
  wake_up_ = queue_.begin()->first;
  environment_.wake_at(wake_up_);
}

void Alarm::set(Duration delay, std::function<void()> action) {
  cancel();
  // At least one tick, so that wake() ends; and no overflow for a timeout of Duration::max().
  delay = std::clamp<Duration>(delay, Duration(1), kForever);
  action_ = std::move(action);
  place_ = schedule_.queue_.emplace(schedule_.environment_.now() + delay, this);
  schedule_.ask_for_wake_up();
}

void Alarm::cancel() {
  if (!place_) return;
  schedule_.queue_.erase(*std::exchange(place_, std::nullopt));
  action_ = nullptr;
}

}  // namespace hivekad::dht
