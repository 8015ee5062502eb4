#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>

namespace hivekad {

class Value;

/// A point in the DHT's 160-bit space: where a key lives, or where a node stands.
struct Id {
  static constexpr std::size_t kSize = 20;

  std::array<std::uint8_t, kSize> octets{};

  /// The id of a key: the SHA-1 of the bytes if it is Bytes, otherwise of its msgpack.
  static Id of(const Value& key);
  static Id random();
  /// From the 20 bytes or 40 hex digits of an id. Nothing is hashed.
  static Result<Id> from_bytes(std::string_view bytes);
  static Result<Id> from_hex(std::string_view hex);

  std::string_view bytes() const { return {reinterpret_cast<const char*>(octets.data()), kSize}; }
  std::string hex() const;

  friend bool operator==(const Id& a, const Id& b) { return a.bytes() == b.bytes(); }
  friend auto operator<=>(const Id& a, const Id& b) { return a.bytes() <=> b.bytes(); }
};

}  // namespace hivekad

template <>
struct std::hash<hivekad::Id> {
  std::size_t operator()(const hivekad::Id& id) const noexcept {
    return std::hash<std::string_view>{}(id.bytes());
  }
};
