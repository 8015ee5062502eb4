#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/result.hpp>

// Helpers for programs that read and write files of their own, such as backups and keys.

namespace hivekad {

/// Owns a file descriptor, or holds -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

 private:
  int number_;
};

/// Reads a whole file, which may be a pipe. Fails with `not_found` if the file does not exist, and
/// with `invalid_argument` if it is a folder or is longer than `max_bytes`.
Result<std::string> read_file(const std::filesystem::path& path,
                              std::size_t max_bytes = std::numeric_limits<std::size_t>::max());

/// Checks a file that holds a secret, and returns a warning if users besides its owner may read it.
std::optional<std::string> exposure_of(const std::filesystem::path& path);

enum class IfExists { replace, refuse };

struct FileOptions {
  /// The file gets exactly these permissions, whatever the umask.
  unsigned mode = 0644;
  /// With `refuse`, an existing file stays as it is and the error is `refused`.
  IfExists if_exists = IfExists::replace;
};

/// The file appears whole or not at all, and is on disk when this returns.
Result<> write_file(const std::filesystem::path& path, std::string_view content,
                    FileOptions options = {});

/// A file that is written in any order, and appears under its path only when it is published.
/// Where the file system allows, it has no name until then, so that even a kill leaves nothing.
class DraftFile {
 public:
  explicit DraftFile(std::filesystem::path path);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  /// The file gets exactly these permissions, or else those that the umask allows.
  Result<> open(std::optional<unsigned> mode = std::nullopt);
  /// Thread-safe.
  Result<> write(std::uint64_t offset, std::string_view bytes);
  Result<> sync();
  Result<> publish(IfExists if_exists = IfExists::replace);

 private:
  Error failure(int cause) const;

  std::filesystem::path path_;
  std::filesystem::path folder_;
  std::filesystem::path draft_;
  bool has_name_ = false;
  Descriptor file_;
};

}  // namespace hivekad
