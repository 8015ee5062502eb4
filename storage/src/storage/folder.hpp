#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <hivekad/files.hpp>
#include <hivekad/result.hpp>

namespace hivekad::storage {

/// A folder that is known to hold our store or nothing, locked for as long as this lives. All of
/// that is settled before RocksDB sees it, since RocksDB writes to a folder before it checks it.
/// Errors leave the path to the caller.
class Folder {
 public:
  static Result<Folder> for_writing(const std::filesystem::path& path);
  /// Takes no lock.
  static Result<Folder> for_reading(const std::filesystem::path& path);

  Folder(Folder&&) noexcept = default;
  ~Folder();

  const std::filesystem::path& path() const { return path_; }

  /// Whether the store is yet to be made, or its making was cut short.
  bool is_new() const { return is_new_; }
  /// Also raises the format of an older store, whose rows are all valid in today's.
  Result<> mark_complete();

  struct Space {
    std::uint64_t total = 0;
    std::uint64_t available = 0;
  };
  /// Of its file system. One that does not say counts as endless.
  Space space() const;

  /// The database's write-ahead logs, oldest first.
  std::vector<std::filesystem::path> logs() const;

  /// Fails, with the system's reason, unless a file of that size can be written.
  Result<> check_room(std::uint64_t bytes) const;

  /// In order. Throws Exception.
  std::vector<std::string> names() const;

 private:
  explicit Folder(const std::filesystem::path& path);

  /// Checks the marker and what lies around it, and sets is_new_.
  Result<> inspect();
  Result<> write_draft_marker() const;

  std::filesystem::path path_;
  Descriptor descriptor_;
  bool is_new_ = false;
  unsigned format_ = 0;
};

}  // namespace hivekad::storage
