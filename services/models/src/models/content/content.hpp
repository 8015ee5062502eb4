#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "models/content/disk.hpp"
#include "models/content/manifest.hpp"
#include "models/sharing/bits.hpp"

namespace hivekad::models {

/// Where a range of a model's content is kept: in a file from that offset on, or else in memory.
struct Extent : Range {
  std::shared_ptr<const DiskFile> file;
  std::uint64_t offset = 0;
  /// It shares the ownership of whatever the bytes belong to.
  std::shared_ptr<char> memory;

  static Extent in_memory(std::uint64_t begin, Tensor tensor);
};

/// A model's content, or the part of it that this peer keeps. Thread-safe.
class Content {
 public:
  Content() = default;
  explicit Content(std::vector<Extent> extents);

  /// The chunks that have a place here.
  Bits chunks_in(const Manifest& manifest) const;

  /// These check nothing against the manifest.
  Result<> read(std::uint64_t begin, std::span<char> into) const;
  Result<> write(std::uint64_t begin, std::string_view bytes) const;

  /// Fails if the bytes are no longer those of the chunk.
  Result<> read_checked(const Manifest& manifest, const Manifest::Chunk& chunk,
                        std::span<char> into) const;

 private:
  using Extents = std::vector<Extent>;

  Extents::const_iterator extent_at(std::uint64_t offset) const;
  template <class Action>
  Result<> for_each_piece(Range range, const Action& action) const;

  Extents extents_;
};

}  // namespace hivekad::models
