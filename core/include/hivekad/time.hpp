#pragma once

#include <algorithm>
#include <chrono>

namespace hivekad {

/// A span of time. `5min` and `200ms` convert to it.
using Duration = std::chrono::nanoseconds;

/// Seconds since 1970, as Python's time.time() gives them. Expirations stay exactly this float
/// on every path, because peers withdraw a record by storing one a single float step later.
using UnixTime = double;

/// A timeout that never comes. Any longer one counts as this, so that no clock overflows.
inline constexpr Duration kForever = std::chrono::years(100);

/// A moment on the steady clock, which deadlines use.
using Instant = std::chrono::steady_clock::time_point;

inline Instant deadline_after(Instant now, Duration timeout) {
  return now + std::clamp(timeout, Duration::zero(), kForever);
}

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

/// Every node judges expirations by its own clock, so one that is further off than this would lose
/// records early or keep them late, and is not joined. Stock hivemind has the same bound.
inline constexpr double kMaxClockOffsetSeconds = 3;

inline UnixTime unix_now() {
  return to_seconds(std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace hivekad
