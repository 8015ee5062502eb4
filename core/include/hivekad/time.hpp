#pragma once

#include <chrono>

namespace hivekad {

/// A span of time. `5min` and `200ms` convert to it.
using Duration = std::chrono::nanoseconds;

/// Seconds since 1970, as Python's time.time() gives them. Expirations stay exactly this float
/// on every path, because peers withdraw a record by storing one a single float step later.
using UnixTime = double;

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

inline UnixTime unix_now() {
  return to_seconds(std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace hivekad
