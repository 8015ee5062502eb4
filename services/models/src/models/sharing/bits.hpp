#pragma once

#include <cstdint>

#include <boost/dynamic_bitset.hpp>

namespace hivekad::models {

/// A chunk's position in its manifest.
using ChunkNumber = std::uint32_t;
/// A set of chunks.
using Bits = boost::dynamic_bitset<>;

/// The first chunk of the set after `from`, going round at the end. The set must not be empty.
inline ChunkNumber next_round(const Bits& bits, std::size_t from) {
  const std::size_t next = bits.find_next(from);
  return static_cast<ChunkNumber>(next == Bits::npos ? bits.find_first() : next);
}

}  // namespace hivekad::models
