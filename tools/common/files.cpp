#include "common/files.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "common/units.hpp"

namespace hivekad::tools {
namespace {

Result<std::string> read_all(std::FILE* file, std::size_t max_bytes) {
  std::string content;
  std::array<char, 64 * 1024> block{};
  while (std::feof(file) == 0) {
    content.append(block.data(), std::fread(block.data(), 1, block.size(), file));
    if (std::ferror(file) != 0) return Error{ErrorCode::invalid_argument, std::strerror(errno)};
    if (content.size() > max_bytes) {
      return fail(ErrorCode::invalid_argument, "it is larger than {}", format_size(max_bytes));
    }
  }
  return content;
}

Result<std::string> read_path(const std::filesystem::path& path, std::size_t max_bytes) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (file == nullptr) return Error{ErrorCode::invalid_argument, std::strerror(errno)};
  auto content = read_all(file, max_bytes);
  std::fclose(file);
  return content;
}

}  // namespace

Result<std::string> read_input(const std::filesystem::path& path, std::size_t max_bytes) {
  const bool standard = path == "-";
  auto content = standard ? read_all(stdin, max_bytes) : read_path(path, max_bytes);
  if (content) return content;
  return content.error().within("cannot read " +
                                (standard ? "standard input" : printable(path.string())));
}

}  // namespace hivekad::tools
