#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "models/content/content.hpp"

namespace hivekad::models {

/// A place for a model, and which of its chunks are right already.
class Filling {
 public:
  /// The options, which give the stop token and the progress callback, must outlive it.
  Filling(std::shared_ptr<const Manifest> manifest, Content content, const FetchOptions& options);

  const Content& content() const { return content_; }
  const Bits& owned() const { return owned_; }
  bool is_complete() const { return owned_bytes_ == total_bytes_; }
  std::uint64_t owned_bytes() const { return owned_bytes_; }
  /// Reports this many bytes more than are owned.
  void report(std::uint64_t more = 0) const;

  /// For a range of whole chunks that is known to be right.
  void trust(const Range& range);
  void trust_all();
  /// Keeps those of the range's chunks that an earlier fetch has written.
  Result<> check(const Range& range);
  /// Cuts `old` into pieces of these lengths, and copies those that are chunks of the model. What
  /// cannot be read is passed over.
  Result<> reuse(const Content& old, const std::vector<std::size_t>& lengths);

 private:
  std::span<const Manifest::Chunk> chunks_in(const Range& range) const;
  void own(const Manifest::Chunk& chunk);

  std::shared_ptr<const Manifest> manifest_;
  Content content_;
  const FetchOptions* options_;
  Bits owned_;
  std::uint64_t owned_bytes_ = 0;
  std::uint64_t total_bytes_ = 0;
  /// The chunks that have a place here, sorted by their hashes.
  std::vector<const Manifest::Chunk*> by_hash_;
};

}  // namespace hivekad::models
