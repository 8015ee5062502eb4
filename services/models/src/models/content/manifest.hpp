#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/models.hpp>
#include <hivekad/schema.hpp>

namespace hivekad::models {

inline constexpr std::size_t kHashBytes = 32;
/// A longer manifest is neither served nor received.
inline constexpr std::size_t kMaxManifestBytes = std::size_t{64} << 20;
/// Files and empty folders together.
inline constexpr std::size_t kMaxPaths = std::size_t{1} << 16;

using Hash = std::array<std::uint8_t, kHashBytes>;

/// SHA-256, of a manifest's bytes.
std::string hash_of(std::string_view bytes);

/// A range of a model's content, which is its files joined in the order of their paths.
struct Range {
  std::uint64_t begin = 0;
  std::uint64_t size = 0;

  std::uint64_t end() const { return begin + size; }
};

/// All that is known of a model before its content comes. A model's digest is the hash of this.
struct Manifest {
  struct Chunk : Range {
    Hash hash{};

    bool matches(std::string_view bytes) const;
  };
  struct File : Range {
    /// With '/' between its parts. Empty if the model is this one file.
    std::string path;
    std::size_t first_chunk = 0;
    std::size_t chunks = 0;
  };
  struct Tensor : Range {
    TensorDescription description;
  };

  /// The length at which the files were cut, so that a fetcher can cut its old files alike.
  std::size_t chunk_bytes = 0;
  /// These three are sorted by path or name.
  std::vector<File> files;
  std::vector<std::string> empty_folders;
  /// Those that the schema hash covers. Other files may have tensors too.
  std::vector<Tensor> tensors;
  std::vector<Chunk> chunks;

  /// It checks all that a stranger could get wrong. A manifest of our own goes through it too.
  static Result<Manifest> parse(std::string_view bytes);
  std::string serialize() const;

  /// Call these two in the order of the content.
  void add_file(std::string path);
  void add_chunk(std::size_t size, const Hash& hash);

  bool is_folder() const { return files.size() != 1 || !files[0].path.empty(); }
  std::uint64_t size() const { return chunks.empty() ? 0 : chunks.back().end(); }
  std::uint64_t tensor_bytes() const;
  /// Null if there is none.
  const File* find(std::string_view path) const;
  /// The file that has that byte of the content, or that ends there if it is past the last.
  const File& file_at(std::uint64_t offset) const;
  std::span<const Chunk> chunks_of(const File& file) const;
  std::vector<TensorDescription> descriptions() const;
  /// All but the version, the name and the owner.
  ModelInfo info(std::string digest) const;
};

/// Refuses a path that could leave the folder that it is in, or that is too long.
Result<> check_path(std::string_view path);
/// Refuses a tensor that no safetensors file could hold, and otherwise gives its size.
Result<std::uint64_t> checked_size(const TensorDescription& tensor);

/// Fails with `refused`, and names the first tensor that differs.
Result<> check_tensors(const std::vector<TensorDescription>& offered,
                       const std::vector<TensorDescription>& expected);

}  // namespace hivekad::models
