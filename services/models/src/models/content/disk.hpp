#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <sys/stat.h>

#include <hivekad/files.hpp>

namespace hivekad::models {

/// What tells that a file has changed, without reading it.
struct Stamp {
  std::int64_t size = 0;
  /// The time of the last write, in nanoseconds.
  std::int64_t written = 0;
  std::uint64_t inode = 0;

  static Stamp of(const struct stat& status);
  /// It follows links, and gives zeros if there is no such file.
  static Stamp of(const std::filesystem::path& path);

  friend bool operator==(const Stamp&, const Stamp&) = default;
};

/// "cannot VERB 'PATH': CAUSE". A path that leads nowhere is `invalid_argument`.
Error disk_failure(std::string_view verb, const std::filesystem::path& path, int cause);
Error changed_while_served(const std::filesystem::path& path);

/// A file of a model. It is opened for each use, since a model may have more files than a process
/// has descriptors. Thread-safe.
struct DiskFile {
  /// Where it is, or for messages only if there is a root.
  std::filesystem::path path;
  /// An open folder that it is in, which keeps it within reach when that folder is renamed. If
  /// `relative` is empty, this is the file itself.
  std::shared_ptr<const Descriptor> root;
  std::string relative;
  /// If set, a read fails unless the file is still like this.
  std::optional<Stamp> stamp;

  /// Not through a mapping, which would kill the process if the file were cut short. It is
  /// `refused` if the process is out of descriptors, which may pass.
  Result<> read(std::uint64_t offset, std::span<char> into) const;
  Result<> write(std::uint64_t offset, std::string_view bytes) const;
  Descriptor open(int mode) const;
};

}  // namespace hivekad::models
