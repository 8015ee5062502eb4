#pragma once

#include <cstddef>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>

namespace hivekad {

/// The whole file, which may be a pipe. The error is `not_found` if there is none, and
/// `invalid_argument` for a folder or for more than `max_bytes`.
Result<std::string> read_file(const std::filesystem::path& path,
                              std::size_t max_bytes = std::numeric_limits<std::size_t>::max());

/// A warning for a file with a secret in it, if users other than its owner may read it.
std::optional<std::string> exposure_of(const std::filesystem::path& path);

enum class IfExists { replace, refuse };

struct FileOptions {
  /// Exactly these permissions, whatever the umask.
  unsigned mode = 0644;
  /// With `refuse`, an existing file stays as it is and the error is `refused`.
  IfExists if_exists = IfExists::replace;
};

/// The file appears whole or not at all, and is on disk when this returns.
Result<> write_file(const std::filesystem::path& path, std::string_view content,
                    FileOptions options = {});

}  // namespace hivekad
