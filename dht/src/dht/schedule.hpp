#pragma once

#include <functional>
#include <map>
#include <optional>

#include "dht/environment.hpp"

namespace hivekad::dht {

class Alarm;

/// All of a DHT's timers, behind the one wake-up that the Environment provides.
class Schedule {
 public:
  explicit Schedule(Environment& environment) : environment_(environment) {}

  /// Runs the alarms that are due.
  void wake();

 private:
  friend class Alarm;
  using Queue = std::multimap<Instant, Alarm*>;

  void ask_for_wake_up();

  Environment& environment_;
  Queue queue_;
  // Cancelling an alarm leaves this alone: a needless wake-up is cheaper than a system call for
  // every answered request.
  Instant wake_up_ = Instant::max();
};

/// A timer that is cancelled when it is set again or destroyed, even from its own action.
class Alarm {
 public:
  explicit Alarm(Schedule& schedule) : schedule_(schedule) {}
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm() { cancel(); }

  void set(Duration delay, std::function<void()> action);
  void cancel();
  bool is_set() const { return place_.has_value(); }

 private:
  friend class Schedule;

  Schedule& schedule_;
  std::optional<Schedule::Queue::iterator> place_;
  std::function<void()> action_;
};

}  // namespace hivekad::dht
