#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include <hivekad/result.hpp>

#include "coordination/models/descriptor.hpp"

namespace hivekad::models {

/// A large file that is written in any order, and appears under its path only when published.
/// Where the file system allows, it has no name until then, so that even a kill leaves nothing.
class DraftFile {
 public:
  explicit DraftFile(std::filesystem::path path);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  Result<> open();
  /// So that a disk that is too small fails at the start.
  Result<> reserve(std::uint64_t size);
  /// Any thread may call it.
  Result<> write(std::uint64_t offset, std::string_view bytes);
  Result<> sync();
  /// Replaces any file at the path.
  Result<> publish();

 private:
  Error failure(int cause) const;

  std::filesystem::path path_;
  std::filesystem::path folder_;
  std::filesystem::path draft_;
  bool has_name_ = false;
  Descriptor file_;
};

}  // namespace hivekad::models
