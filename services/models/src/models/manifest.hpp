#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/schema.hpp>

namespace hivekad::models {

/// The unit that is asked for, hashed and held in memory.
inline constexpr std::size_t kChunkBytes = std::size_t{1} << 20;
inline constexpr std::size_t kHashBytes = 32;
/// Enough for the hashes of almost 2 TiB. A longer manifest is neither served nor received.
inline constexpr std::size_t kMaxManifestBytes = std::size_t{64} << 20;

/// SHA-256, of a chunk or of a manifest's bytes.
std::string hash_of(std::string_view bytes);

/// The part of one tensor that lies in a chunk.
struct Piece {
  std::size_t tensor;
  std::uint64_t tensor_offset;
  std::size_t chunk_offset;
  std::size_t size;
};

/// A model's elements are joined in the byte order of the tensors' names, and cut into chunks. Its
/// manifest has the tensors' descriptions and the chunks' hashes, and its digest is the hash of
/// that.
class Manifest {
 public:
  /// Still without hashes. Refuses tensors that no safetensors file could hold.
  static Result<Manifest> of(std::vector<TensorDescription> tensors);
  static Result<Manifest> parse(std::string_view bytes);
  std::string serialize() const;

  const std::vector<TensorDescription>& tensors() const { return tensors_; }
  std::uint64_t bytes() const { return ends_.empty() ? 0 : ends_.back(); }

  std::uint64_t chunks() const { return (bytes() + kChunkBytes - 1) / kChunkBytes; }
  std::size_t chunk_size(std::uint64_t chunk) const;
  std::vector<Piece> pieces(std::uint64_t chunk) const;

  /// Call for each chunk in turn.
  void add_hash_of(std::string_view data) { hashes_ += hash_of(data); }
  bool matches(std::uint64_t chunk, std::string_view data) const;

 private:
  std::vector<TensorDescription> tensors_;
  /// Where each tensor ends, among the joined elements.
  std::vector<std::uint64_t> ends_;
  std::string hashes_;
};

/// Fails with `refused`, and names the first tensor that differs.
Result<> check_tensors(const std::vector<TensorDescription>& offered,
                       const std::vector<TensorDescription>& expected);

}  // namespace hivekad::models
