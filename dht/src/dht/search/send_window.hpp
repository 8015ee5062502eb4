#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>

#include <hivekad/time.hpp>

namespace hivekad::dht {

/// How many bytes of a batch's records may be under way. As in TCP Vegas, the window grows until
/// records begin to wait in a queue. That keeps a slow link full without overflowing its buffer, so
/// other requests lose no packets and wait only briefly.
class SendWindow {
 public:
  static constexpr std::size_t kLeastBytes = 16 << 10;
  static constexpr std::size_t kMostBytes = 4 << 20;

  explicit SendWindow(std::size_t bytes) : bytes_(bytes) {}

  std::size_t bytes() const { return bytes_; }

  /// A record of that size has been stored, and took that long.
  void on_stored(std::size_t size, Duration took) {
    quickest_ = std::min(quickest_, took);
    const bool has_waited = took - quickest_ > std::max(kLongestWait, quickest_ / 2);
    bytes_ = std::clamp(has_waited ? bytes_ - std::min(bytes_, size / 2) : bytes_ + size,
                        kLeastBytes, kMostBytes);
  }

  /// Records travel another way from now on, which may take longer.
  void forget_times() { quickest_ = Duration::max(); }

 private:
  static constexpr Duration kLongestWait = std::chrono::milliseconds(50);

  std::size_t bytes_;
  Duration quickest_ = Duration::max();
};

}  // namespace hivekad::dht
