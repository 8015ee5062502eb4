#include "core/files.hpp"

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace hivekad {
namespace {

struct OpenFile {
  explicit OpenFile(int descriptor) : fd(descriptor) {}
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (fd >= 0) ::close(fd);
  }
  int fd;
};

Error file_error(ErrorCode code, std::string_view verb, const std::filesystem::path& path,
                 int cause) {
  return fail(code, "cannot {} '{}': {}", verb, printable(path.string()),
              std::generic_category().message(cause));
}

Error read_error(const std::filesystem::path& path, int cause) {
  ErrorCode code = ErrorCode::local_failure;
  if (cause == ENOENT) code = ErrorCode::not_found;
  if (cause == EISDIR || cause == ENOTDIR) code = ErrorCode::invalid_argument;
  return file_error(code, "read", path, cause);
}

bool write_all(int fd, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(fd, content.data(), content.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return false;
    content.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

bool publish(const char* draft, const char* path, IfExists if_exists) {
  if (if_exists == IfExists::replace) return ::rename(draft, path) == 0;
  if (::link(draft, path) == 0) return true;
#ifdef RENAME_NOREPLACE
  // Some file systems have no hard links.
  if (errno != EEXIST) return ::renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0;
#endif
  return false;
}

}  // namespace

Result<std::string> read_file(const std::filesystem::path& path, std::size_t max_bytes) {
  const OpenFile file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.fd < 0) return read_error(path, errno);
  std::string content;
  std::array<char, 16384> block{};
  while (true) {
    const ssize_t size = ::read(file.fd, block.data(), block.size());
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
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  std::string draft = folder / ".hivekad-XXXXXX";
  const OpenFile file(::mkostemp(draft.data(), O_CLOEXEC));
  if (file.fd < 0) return file_error(ErrorCode::local_failure, "write", path, errno);

  const bool written = write_all(file.fd, content) && ::fchmod(file.fd, options.mode) == 0 &&
                       ::fsync(file.fd) == 0 &&
                       publish(draft.c_str(), path.c_str(), options.if_exists);
  const int cause = errno;
  ::unlink(draft.c_str());
  if (!written) {
    return file_error(cause == EEXIST ? ErrorCode::refused : ErrorCode::local_failure, "write",
                      path, cause);
  }
  // This makes the new name durable. Not every file system can, and the content is safe already.
  const OpenFile parent(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (parent.fd >= 0) ::fsync(parent.fd);
  return {};
}

}  // namespace hivekad
