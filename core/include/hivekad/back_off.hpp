#pragma once

#include <algorithm>
#include <cstdint>

#include <hivekad/time.hpp>

namespace hivekad {

/// Between half of the duration and all of it, chosen by a random number, so that peers which
/// failed together do not try again together.
inline Duration jittered(Duration duration, std::uint64_t random) {
  const auto half = static_cast<std::uint64_t>(duration.count() / 2);
  return duration - Duration(random % (half + 1));
}

/// The wait before the next try: up to `first` after one failure, up to twice that after two, and
/// so on up to `longest`. It is jittered.
inline Duration back_off(unsigned failures, Duration first, Duration longest,
                         std::uint64_t random) {
  return jittered(std::min(longest, first * (1 << (std::clamp(failures, 1U, 20U) - 1))), random);
}

}  // namespace hivekad
