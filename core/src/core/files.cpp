#include <array>
#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <hivekad/errors.hpp>
#include <hivekad/files.hpp>
#include <hivekad/text.hpp>

namespace hivekad {
namespace {

Error read_error(const std::filesystem::path& path, int cause) {
  ErrorCode code = ErrorCode::local_failure;
  if (cause == ENOENT) code = ErrorCode::not_found;
  if (cause == EISDIR || cause == ENOTDIR) code = ErrorCode::invalid_argument;
  return fail(code, "cannot read '{}': {}", printable(path.string()),
              std::generic_category().message(cause));
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Result<std::string> read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return read_error(path, errno);
  std::string content;
  std::array<char, 16384> block{};
  while (true) {
    const ssize_t size = ::read(file.get(), block.data(), block.size());
    if (size == 0) return content;
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return read_error(path, errno);
    content.append(block.data(), static_cast<std::size_t>(size));
    if (content.size() > max_bytes) {
      return fail(ErrorCode::invalid_argument, "cannot read '{}': it is larger than {} bytes",
                  printable(path.string()), max_bytes);
    }
  }
}

std::optional<std::string> exposure_of(const std::filesystem::path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  if ((status.st_mode & (S_IRGRP | S_IROTH)) == 0) return std::nullopt;
  return fmt::format("other users can read the key in '{}' (mode {:04o}); 'chmod 600' stops that",
                     printable(path.string()), status.st_mode & 07777);
}

Result<> write_file(const std::filesystem::path& path, std::string_view content,
                    FileOptions options) {
  DraftFile file(path);
  Result<> outcome = file.open(options.mode);
  if (!outcome) return Error{ErrorCode::local_failure, outcome.error().message};
  outcome = file.write(0, content);
  if (outcome) outcome = file.sync();
  return outcome ? file.publish(options.if_exists) : outcome;
}

}  // namespace hivekad
