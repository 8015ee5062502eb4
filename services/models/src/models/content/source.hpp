#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/models.hpp>

#include "models/content/content.hpp"

namespace hivekad::models {

/// A model to be served, from files or from memory. Making one reads all of it, for its manifest.
struct Source {
  static Result<Source> open(const std::filesystem::path& path, const ServeOptions& options);
  /// The tensors appear as one safetensors file.
  static Result<Source> share(const NamedTensors& tensors, const ServeOptions& options);

  /// Fails if a file has been written to, replaced or removed. It reads none.
  Result<> check_files() const;

  std::shared_ptr<const Manifest> manifest;
  std::string manifest_bytes;
  Content content;
  std::vector<std::shared_ptr<const DiskFile>> files;
  std::vector<LeftOut> left_out;
};

}  // namespace hivekad::models
