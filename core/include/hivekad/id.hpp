#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>

namespace hivekad {

class Value;

/// A 160-bit Kademlia id: the hash of a key, or a node id. A record is stored on the nodes whose
/// ids are nearest to its key's id by XOR distance.
struct Id {
  static constexpr std::size_t kSize = 20;

  std::array<std::uint8_t, kSize> octets{};

  /// Returns the id of a key: the SHA-1 of its bytes if it is Bytes, and otherwise of its msgpack.
  static Id of(const Value& key);
  static Id random();
  /// These parse the 20 bytes or the 40 hex digits of an id. Nothing is hashed.
  static Result<Id> from_bytes(std::string_view bytes);
  static Result<Id> from_hex(std::string_view hex);

  std::string_view bytes() const { return {reinterpret_cast<const char*>(octets.data()), kSize}; }
  std::string hex() const;

  friend bool operator==(const Id& a, const Id& b) {
    return std::memcmp(a.octets.data(), b.octets.data(), kSize) == 0;
  }
  friend auto operator<=>(const Id& a, const Id& b) { return a.bytes() <=> b.bytes(); }
};

}  // namespace hivekad

template <>
struct std::hash<hivekad::Id> {
  std::size_t operator()(const hivekad::Id& id) const noexcept {
    return std::hash<std::string_view>{}(id.bytes());
  }
};
