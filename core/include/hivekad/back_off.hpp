#pragma once

#include <algorithm>
#include <cstdint>

#include <hivekad/time.hpp>

namespace hivekad {

/// Returns between half of `duration` and all of it, as chosen by `random`, so that peers which
/// failed together do not retry together.
inline Duration jittered(Duration duration, std::uint64_t random) {
  const auto half = static_cast<std::uint64_t>(duration.count() / 2);
  return duration - Duration(random % (half + 1));
}

/// Returns the delay before the next retry: `first` after one failure, twice that after two, and so
/// on up to `longest`. The result is then jittered().
inline Duration back_off(unsigned failures, Duration first, Duration longest,
                         std::uint64_t random) {
  return jittered(std::min(longest, first * (1 << (std::clamp(failures, 1U, 20U) - 1))), random);
}

}  // namespace hivekad
