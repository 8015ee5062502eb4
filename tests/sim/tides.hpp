#pragma once

#include <cstdint>

namespace hivekad::sim {

/// A swarm in memory grows and shrinks many times over within seconds, while it is written and
/// read. For odd seeds its disks fail too. Throws if a read is wrong, or a record is lost.
void run_tides(std::uint64_t seed);

}  // namespace hivekad::sim
