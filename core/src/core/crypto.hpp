#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

namespace hivekad {

std::array<std::uint8_t, 20> sha1(std::string_view data);
/// Of the parts one after another.
std::array<std::uint8_t, 20> sha1(std::initializer_list<std::string_view> parts);
std::array<std::uint8_t, 32> sha256(std::string_view data);

/// Call before using libsodium directly. Any thread may, any number of times.
void init_sodium();

/// From the system's secure generator.
void fill_random(std::span<std::uint8_t> out);
std::uint64_t random_u64();

/// Bytes are held in strings and string views, while C libraries want unsigned char.
inline std::string_view as_chars(std::span<const std::uint8_t> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline const std::uint8_t* as_bytes(const char* chars) {
  return reinterpret_cast<const std::uint8_t*>(chars);
}
inline std::uint8_t* as_bytes(char* chars) {
  return reinterpret_cast<std::uint8_t*>(chars);
}

}  // namespace hivekad
