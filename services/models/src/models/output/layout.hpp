#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "models/content/content.hpp"

namespace hivekad::models {

/// The files that a model becomes on disk. An output that is a file has the one path "".
struct Layout {
  struct Piece : Range {
    /// In the file.
    std::uint64_t offset = 0;
  };
  struct File {
    std::uint64_t size = 0;
    /// Its first bytes, if they are not the model's.
    std::string head;
    std::vector<Piece> pieces;
  };

  /// As one file, a folder's model is only its tensors.
  static Result<Layout> of(const Manifest& manifest, bool as_one_file);

  bool is_folder() const { return !files.contains(""); }
  /// The model's content, if the files are at that path. It follows them if that is renamed.
  Result<Content> content_at(const std::filesystem::path& top, int mode) const;
  /// Fails unless the files' own headers list the manifest's tensors, which were checked.
  Result<> check_headers(const Manifest& manifest, const std::filesystem::path& top) const;

  std::map<std::string, File> files;
  /// At any depth, without the top.
  std::set<std::string> folders;
};

/// `top` itself for the path "".
std::filesystem::path path_in(const std::filesystem::path& top, const std::string& relative);

}  // namespace hivekad::models
