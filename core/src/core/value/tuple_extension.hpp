#pragma once

#include <cstdint>

namespace hivekad {

/// The msgpack extension in which hivemind wraps the array of a tuple's items.
inline constexpr std::int8_t kTupleExtension = 0x40;

}  // namespace hivekad
