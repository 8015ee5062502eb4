#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hivekad::net {

using StreamId = std::uint32_t;

/// The header of a yamux frame.
struct Frame {
  static constexpr std::size_t kBytes = 12;
  enum Type : std::uint8_t { kData, kWindowUpdate, kPing, kGoAway };
  enum Flag : std::uint16_t { kSyn = 1, kAck = 2, kFin = 4, kRst = 8 };

  std::uint8_t type = kData;
  std::uint16_t flags = 0;
  StreamId stream = 0;
  /// The size of the data, the window's growth, the ping's number or the reason for going away.
  std::uint32_t length = 0;
  std::uint8_t version = 0;

  std::array<char, kBytes> encode() const {
    const auto byte = [](std::uint32_t number, int shift) {
      return static_cast<char>(number >> shift);
    };
    return {byte(version, 0), byte(type, 0),    byte(flags, 8),  byte(flags, 0),
            byte(stream, 24), byte(stream, 16), byte(stream, 8), byte(stream, 0),
            byte(length, 24), byte(length, 16), byte(length, 8), byte(length, 0)};
  }

  /// From kBytes bytes.
  static Frame decode(std::string_view bytes) {
    const auto number = [&](std::size_t start, std::size_t size) {
      std::uint32_t value = 0;
      for (const unsigned char byte : bytes.substr(start, size)) value = value << 8 | byte;
      return value;
    };
    return {static_cast<std::uint8_t>(number(1, 1)), static_cast<std::uint16_t>(number(2, 2)),
            number(4, 4), number(8, 4), static_cast<std::uint8_t>(number(0, 1))};
  }
};

}  // namespace hivekad::net
