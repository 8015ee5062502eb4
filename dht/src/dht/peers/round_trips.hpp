#pragma once

#include <algorithm>
#include <chrono>

#include <hivekad/time.hpp>

namespace hivekad::dht {

/// A running estimate of round-trip times, by the method of TCP (RFC 6298).
class RoundTrips {
 public:
  void add(Duration sample) {
    deviation_ = known() ? (3 * deviation_ + std::chrono::abs(mean_ - sample)) / 4 : sample / 2;
    least_ = known() ? std::min(least_, sample) : sample;
    mean_ = known() ? (7 * mean_ + sample) / 8 : sample;
  }

  bool known() const { return mean_ > Duration::zero(); }
  Duration mean() const { return mean_; }
  /// This shows the distance, whatever the load.
  Duration least() const { return least_; }

  /// An answer that takes longer than this is unusual.
  Duration overdue_after() const { return mean_ + std::max(mean_, 4 * deviation_); }

 private:
  Duration least_{};
  Duration mean_{};
  Duration deviation_{};
};

}  // namespace hivekad::dht
