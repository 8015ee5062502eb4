#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include "dht/environment.hpp"

namespace hivekad::dht {

/// Measures how fast bytes move between us and some peers, from one lap to the next.
class RateMeter {
 public:
  /// 100 Mbit/s. At this rate and above, a few more copies cost less than the steps that save them.
  static constexpr double kFastBytesPerSecond = 12.5e6;

  struct Lap {
    /// Of all the peers together.
    double bytes_per_second = 0;
    /// Empty if no bytes moved.
    PeerId fastest;
  };

  explicit RateMeter(const Environment& environment) : environment_(environment) {}

  /// Ends a lap, and starts the next one with these peers.
  Lap lap(std::span<const PeerId> peers) {
    const Instant now = environment_.now();
    const double seconds = to_seconds(now - std::exchange(began_, now));
    Lap lap;
    std::uint64_t most = 0;
    for (const auto& [peer, before] : std::exchange(counts_, {})) {
      const std::uint64_t moved = std::max(environment_.bytes_moved(peer), before) - before;
      if (moved > 0) lap.bytes_per_second += static_cast<double>(moved) / seconds;
      if (moved > most && std::ranges::count(peers, peer) > 0) {
        most = moved;
        lap.fastest = peer;
      }
    }
    for (const PeerId& peer : peers) counts_[peer] = environment_.bytes_moved(peer);
    return lap;
  }

 private:
  const Environment& environment_;
  std::map<PeerId, std::uint64_t> counts_;
  Instant began_;
};

}  // namespace hivekad::dht
