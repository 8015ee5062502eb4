#pragma once

#include <cstdint>
#include <string>

namespace hivekad::sim {

/// Runs a small swarm through random faults while it is written and read, heals it, and checks
/// that it converges. Returns the first broken invariant, or nothing.
std::string run_chaos(std::uint64_t seed);

}  // namespace hivekad::sim
