#pragma once

#include <cstdint>
#include <string_view>

namespace hivekad {

/// The msgpack extension in which hivemind wraps the array of a tuple's items.
inline constexpr std::int8_t kTupleExtension = 0x40;

/// What a tuple's body must do. Tuples wrapped directly in tuples would make a reader recurse and
/// open no array.
inline bool starts_with_array(std::string_view body) {
  const auto head = static_cast<std::uint8_t>(body.empty() ? 0 : body[0]);
  return (head & 0xf0) == 0x90 || head == 0xdc || head == 0xdd;
}

}  // namespace hivekad
