#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <cstring>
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

  friend bool operator==(const PeerId& a, const PeerId& b) {
    // The second word tells nearly all ids apart, without a call to memcmp.
    return a.word_at(8) == b.word_at(8) &&
           std::memcmp(a.bytes_.data(), b.bytes_.data(), a.bytes_.size()) == 0;
  }
  friend auto operator<=>(const PeerId& a, const PeerId& b) { return a.bytes() <=> b.bytes(); }

 private:
  friend struct std::hash<PeerId>;

  std::uint64_t word_at(std::size_t offset) const {
    std::uint64_t word = 0;
    std::memcpy(&word, &bytes_[offset], sizeof word);
    return word;
  }

  // A key of up to 42 bytes is held whole, after two bytes of header; a longer one is hashed. The
  // header has the length, and unused bytes are zero.
  std::array<char, 44> bytes_{};
  std::uint8_t size_ = 0;
};

}  // namespace hivekad

template <>
struct std::hash<hivekad::PeerId> {
  std::size_t operator()(const hivekad::PeerId& peer) const noexcept {
    // A lookup hashes ids hundreds of times, so this is inline.
    std::uint64_t sum = 0;
    for (const std::size_t offset : {0, 8, 16, 24, 32, 36}) {
      sum = (sum ^ (sum >> 32) ^ peer.word_at(offset)) * 0x9e3779b97f4a7c15;
    }
    return sum ^ (sum >> 32);
  }
};
