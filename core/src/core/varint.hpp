#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace hivekad {

constexpr std::size_t kLongestVarint = 10;

/// A number as an unsigned LEB128 varint, without allocating.
class Varint {
 public:
  explicit Varint(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes_[size_++] = static_cast<char>(number | 0x80);
    bytes_[size_++] = static_cast<char>(number);
  }
  std::string_view bytes() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, kLongestVarint> bytes_{};
  std::size_t size_ = 0;
};

inline void append_varint(std::string& out, std::uint64_t number) {
  out += Varint(number).bytes();
}

/// Removes a varint from the front. Leaves `input` alone if it does not start with a whole one
/// that fits 64 bits: with kLongestVarint bytes in hand, more will not help.
inline std::optional<std::uint64_t> take_varint(std::string_view& input) {
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < input.size() && i < kLongestVarint; ++i) {
    const std::uint64_t byte = static_cast<unsigned char>(input[i]);
    if (i == kLongestVarint - 1 && byte > 1) break;
    number |= (byte & 0x7f) << (7 * i);
    if (byte < 0x80) {
      input.remove_prefix(i + 1);
      return number;
    }
  }
  return std::nullopt;
}

/// Appends the length of `bytes` as a varint, and then `bytes`.
inline void append_prefixed(std::string& out, std::string_view bytes) {
  append_varint(out, bytes.size());
  out += bytes;
}

/// Removes what append_prefixed() wrote from the front, or leaves `input` alone.
inline std::optional<std::string_view> take_prefixed(std::string_view& input) {
  std::string_view rest = input;
  const auto size = take_varint(rest);
  if (!size || *size > rest.size()) return std::nullopt;
  input = rest.substr(*size);
  return rest.substr(0, *size);
}

}  // namespace hivekad
