#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

// XOR geometry, for any type with a byte array named `octets`: the DHT's 160-bit ids, and the
// 256-bit ones of libp2p's peer routing.

namespace hivekad::dht {

template <class Point>
inline constexpr std::size_t kBits = 8 * sizeof(Point::octets);

/// Most significant word first, so that distances compare as arrays do.
template <class Point>
using Distance = std::array<std::uint64_t, (kBits<Point> + 63) / 64>;

/// One word of the distance. The first nearly always decides a comparison.
template <std::size_t Index, class Point>
std::uint64_t distance_word(const Point& a, const Point& b) {
  constexpr std::size_t kBytes = std::min<std::size_t>(8, sizeof(Point::octets) - 8 * Index);
  std::uint64_t word = 0;
  std::uint64_t other = 0;
  std::memcpy(&word, &a.octets[8 * Index], kBytes);
  std::memcpy(&other, &b.octets[8 * Index], kBytes);
  word ^= other;
  return std::endian::native == std::endian::little ? __builtin_bswap64(word) : word;
}

template <class Point>
Distance<Point> distance(const Point& a, const Point& b) {
  return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    return Distance<Point>{distance_word<Index>(a, b)...};
  }(std::make_index_sequence<std::tuple_size_v<Distance<Point>>>());
}

/// How many leading bits two points share.
template <class Point>
std::size_t shared_bits(const Point& a, const Point& b) {
  std::size_t bits = 0;
  for (const std::uint64_t word : distance(a, b)) {
    bits += std::countl_zero(word);
    if (word != 0) break;
  }
  return std::min(bits, kBits<Point>);
}

/// The first `bits` bits of `head`, followed by the rest of `tail`.
template <class Point>
Point splice(const Point& head, std::size_t bits, Point tail) {
  std::copy_n(head.octets.begin(), bits / 8, tail.octets.begin());
  if (bits % 8 != 0) {
    const unsigned low = 0xffU >> (bits % 8);
    std::uint8_t& mixed = tail.octets[bits / 8];
    mixed = static_cast<std::uint8_t>((head.octets[bits / 8] & ~low) | (mixed & low));
  }
  return tail;
}

template <class Point>
Point with_bit_flipped(Point point, std::size_t bit) {
  point.octets[bit / 8] ^= 0x80U >> (bit % 8);
  return point;
}

}  // namespace hivekad::dht
