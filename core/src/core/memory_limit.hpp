#pragma once

#include <cstdint>

namespace hivekad {

/// How much memory this process may use: the least of the machine's, the limits of its control
/// groups, and its own limits on address space and data.
std::uint64_t memory_limit();

}  // namespace hivekad
