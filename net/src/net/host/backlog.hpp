#pragma once

#include <algorithm>
#include <cstddef>

#include "net/loop.hpp"

namespace hivekad::net {

/// Follows how many bytes wait to be sent on one connection, and keeps a total over all of them.
class Backlog {
 public:
  explicit Backlog(std::size_t& total) : total_(total) {}

  void set(std::size_t bytes) {
    total_ = total_ - bytes_ + bytes;
    if (bytes >= kStepBytes && (bytes_ < kStepBytes || bytes + kStepBytes <= peak_)) {
      last_progress_ = Clock::now();
      peak_ = bytes;
    }
    peak_ = std::max(peak_, bytes);
    bytes_ = bytes;
  }

  bool is_stalled(Duration grace_period) const {
    return bytes_ >= kStepBytes && Clock::now() - last_progress_ >= grace_period;
  }

 private:
  /// Less than this is no backlog, and no progress.
  static constexpr std::size_t kStepBytes = 64 << 10;

  std::size_t& total_;
  std::size_t bytes_ = 0;
  /// The most since the last progress.
  std::size_t peak_ = 0;
  Clock::time_point last_progress_;
};

}  // namespace hivekad::net
