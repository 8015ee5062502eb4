#pragma once

#include <algorithm>
#include <chrono>

#include "service/deadline.hpp"

namespace hivekad::coordination {

/// When a waiting rank reads its round's key. The watch is silent until all ranks are there, so
/// only these looks find disputes and lost records, and tell who is missing at the deadline.
class LookSchedule {
 public:
  static constexpr Duration kFirstLook = std::chrono::seconds(1);

  LookSchedule(const service::Deadline& deadline, Instant now)
      : deadline_(deadline), next_regular_(now + kFirstLook) {}

  /// `round_trip` is the longest time that the holders have taken to answer.
  Instant next(Duration round_trip) const {
    return has_begun_last_ ? next_regular_ : std::min(next_regular_, last(round_trip));
  }
  void begin(Instant now, Duration round_trip) {
    has_begun_last_ = has_begun_last_ || now >= last(round_trip);
  }
  bool has_begun_last() const { return has_begun_last_; }
  void end(Instant now) {
    pause_ = std::min(2 * pause_, kLongestPause);
    next_regular_ = now + pause_;
  }

 private:
  static constexpr Duration kLongestPause = std::chrono::seconds(8);
  /// The last look begins at least this long before the deadline.
  static constexpr Duration kLeastTimeForLast = std::chrono::milliseconds(100);

  Instant last(Duration round_trip) const {
    const Duration needed = std::max(kLeastTimeForLast, 4 * round_trip);
    return deadline_.end() - std::clamp(deadline_.timeout() / 2, Duration(), needed);
  }

  const service::Deadline& deadline_;
  Duration pause_ = kFirstLook;
  Instant next_regular_;
  bool has_begun_last_ = false;
};

}  // namespace hivekad::coordination
