#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/errors.hpp>

namespace hivekad::tensor {

/// The most that is read of any header or JSON file. It is the safetensors format's own bound.
inline constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;

template <class... Args>
[[nodiscard]] Error bad_input(fmt::format_string<Args...> format, Args&&... args) {
  return fail(ErrorCode::invalid_argument, format, std::forward<Args>(args)...);
}

/// A regular file, open for reading. Errors leave the path to the caller.
class InputFile {
 public:
  static Result<InputFile> open(const std::filesystem::path& path);

  std::uint64_t size() const { return size_; }
  /// The first bytes: enough to tell what kind of file it is.
  std::string_view head() const { return head_; }

  /// Fails before it allocates if the file is too short, or `count` is over kMaxHeaderBytes.
  Result<std::string> read_header(std::uint64_t offset, std::uint64_t count);
  /// Fails unless the file has that many bytes after `offset`.
  Result<> require(std::uint64_t offset, std::uint64_t count) const;

 private:
  std::ifstream stream_;
  std::uint64_t size_ = 0;
  std::string head_;
};

/// Of up to eight bytes.
std::uint64_t little_endian(std::string_view bytes);

}  // namespace hivekad::tensor
