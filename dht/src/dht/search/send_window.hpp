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

  /// That many bytes have been answered for, this much later than a bare round trip.
  void on_answer(std::size_t size, Duration delay) {
    least_delay_ = std::min(least_delay_, delay);
    const bool has_waited = delay - least_delay_ > std::max(kLongestWait, least_delay_ / 2);
    bytes_ = std::clamp(has_waited ? bytes_ - std::min(bytes_, size / 2) : bytes_ + size,
                        kLeastBytes, kMostBytes);
  }

 private:
  static constexpr Duration kLongestWait = std::chrono::milliseconds(50);

  std::size_t bytes_;
  /// What the holders' disks take.
  Duration least_delay_ = Duration::max();
};

}  // namespace hivekad::dht
