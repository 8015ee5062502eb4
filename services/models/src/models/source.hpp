#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <hivekad/files.hpp>
#include <hivekad/models.hpp>

#include "models/manifest.hpp"

namespace hivekad::models {

/// A model that is served, in files or in memory. Making one reads all of it, for its manifest.
/// Any thread may then use it.
class Source {
 public:
  static Result<Source> open(const std::filesystem::path& path, const ServeOptions& options);
  static Result<Source> share(const NamedTensors& tensors, const ServeOptions& options);

  const ModelInfo& info() const { return info_; }
  const std::string& manifest_bytes() const { return manifest_bytes_; }
  std::uint64_t chunks() const { return manifest_.chunks(); }

  /// Fails if the chunk is no longer what the manifest says.
  Result<> read(std::uint64_t chunk, std::string& into) const;
  /// Fails if a file has been written to, replaced or removed. It reads none.
  Result<> check_files() const;

 private:
  /// The inode, the size and the time of the last write.
  using Stamp = std::array<std::int64_t, 4>;
  struct File {
    std::filesystem::path path;
    Descriptor descriptor;
    Stamp stamp;
  };
  struct Place {
    std::size_t file;
    std::uint64_t offset;
  };

  static Stamp stamp_of(const std::filesystem::path& path);
  Result<> add_file(const std::filesystem::path& path);
  Result<> index(std::vector<TensorDescription> tensors, const ServeOptions& options);
  Result<> read_unchecked(std::uint64_t chunk, std::string& into) const;

  std::vector<File> files_;
  /// One of these two has an entry for each tensor.
  std::vector<Place> places_;
  std::vector<Tensor> tensors_;

  Manifest manifest_;
  std::string manifest_bytes_;
  ModelInfo info_;
};

}  // namespace hivekad::models
