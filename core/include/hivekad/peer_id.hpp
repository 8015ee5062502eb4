#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>

namespace hivekad {

/// Identifies a libp2p peer by the multihash of its public key. A default PeerId is empty.
class PeerId {
 public:
  PeerId() = default;

  /// Parses the binary multihash, which is the form that peers exchange.
  static Result<PeerId> from_bytes(std::string_view multihash);
  /// Parses the usual text form, such as "12D3Koo..." or "Qm...", or a CID, such as "bafz...".
  static Result<PeerId> parse(std::string_view text);

  std::string_view bytes() const { return {bytes_.data(), size_}; }
  std::string to_string() const;
  bool empty() const { return size_ == 0; }

  friend bool operator==(const PeerId& a, const PeerId& b) { return a.bytes() == b.bytes(); }
  friend auto operator<=>(const PeerId& a, const PeerId& b) { return a.bytes() <=> b.bytes(); }

 private:
  // A key of up to 42 bytes is held whole, after two bytes of header; a longer one is hashed.
  std::array<char, 44> bytes_{};
  std::uint8_t size_ = 0;
};

}  // namespace hivekad

template <>
struct std::hash<hivekad::PeerId> {
  std::size_t operator()(const hivekad::PeerId& peer) const noexcept {
    return std::hash<std::string_view>{}(peer.bytes());
  }
};
