#pragma once

#include <cmath>

#include <hivekad/errors.hpp>

#include "dht/messages.hpp"

namespace hivekad::dht {

/// Checks the clock in a reply to a ping that was sent and answered at those times of ours.
inline Result<> check_clock(const PeerId& peer, const Pong& pong, UnixTime sent,
                            UnixTime answered) {
  const bool agrees = pong.clock >= sent - kMaxClockOffsetSeconds &&
                      pong.clock <= answered + kMaxClockOffsetSeconds;
  if (agrees || pong.clock == 0) return {};
  const double offset = pong.clock - (sent + answered) / 2;
  return fail(ErrorCode::refused,
              "the clock of {} is {:.1f} s {} ours, and at most {} s is safe; run NTP on both",
              peer.to_string(), std::abs(offset), offset > 0 ? "ahead of" : "behind",
              kMaxClockOffsetSeconds);
}

}  // namespace hivekad::dht
