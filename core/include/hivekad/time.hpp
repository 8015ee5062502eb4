#pragma once

#include <algorithm>
#include <chrono>

namespace hivekad {

/// A span of time. `5min` and `200ms` convert to it.
using Duration = std::chrono::nanoseconds;

/// Seconds since 1970, like Python's time.time(). An expiration is never rounded, because peers
/// remove a record by storing one that expires at the very next representable double.
using UnixTime = double;

/// Means "no timeout". Longer timeouts are cut to this, so that no clock overflows.
inline constexpr Duration kForever = std::chrono::years(100);

/// A moment on the steady clock, which deadlines use.
using Instant = std::chrono::steady_clock::time_point;

inline Instant deadline_after(Instant now, Duration timeout) {
  return now + std::clamp(timeout, Duration::zero(), kForever);
}

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

/// A node does not join through a peer whose clock differs from its own by more than this. Every
/// node judges expirations by its own clock, so one of them would drop records early or keep them
/// late. Stock hivemind has the same bound.
inline constexpr double kMaxClockOffsetSeconds = 3;

inline UnixTime unix_now() {
  return to_seconds(std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace hivekad
