#include "models/content/disk.hpp"

#include <cerrno>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad::models {

Stamp Stamp::of(const struct stat& status) {
  return {status.st_size, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
          status.st_ino};
}

Stamp Stamp::of(const std::filesystem::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? of(status) : Stamp();
}

Error disk_failure(std::string_view verb, const std::filesystem::path& path, int cause) {
  const bool is_typo = cause == ENOENT || cause == ENOTDIR || cause == ENAMETOOLONG;
  return fail(is_typo ? ErrorCode::invalid_argument : ErrorCode::local_failure,
              "cannot {} '{}': {}", verb, printable(path.string()),
              std::generic_category().message(cause));
}

Error changed_while_served(const std::filesystem::path& path) {
  return fail(ErrorCode::local_failure, "'{}' changed while it was served",
              printable(path.string()));
}

Descriptor DiskFile::open(int mode) const {
  // If a pipe has taken the file's place, opening it must not wait.
  mode |= O_CLOEXEC | O_NONBLOCK;
  if (!root) return Descriptor(::open(path.c_str(), mode));
  if (relative.empty()) return Descriptor(::fcntl(root->get(), F_DUPFD_CLOEXEC, 0));
  return Descriptor(::openat(root->get(), relative.c_str(), mode));
}

Result<> DiskFile::read(std::uint64_t offset, std::span<char> into) const {
  const Descriptor file = open(O_RDONLY);
  if (!file && (errno == EMFILE || errno == ENFILE)) {
    return Error{ErrorCode::refused, disk_failure("read", path, errno).message};
  }
  if (!file)
    return errno == ENOENT ? changed_while_served(path) : disk_failure("read", path, errno);
  while (!into.empty()) {
    const ssize_t size = ::pread(file.get(), into.data(), into.size(), static_cast<off_t>(offset));
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return disk_failure("read", path, errno);
    if (size == 0) return changed_while_served(path);
    into = into.subspan(static_cast<std::size_t>(size));
    offset += static_cast<std::uint64_t>(size);
  }
  struct stat status{};
  if (stamp && (::fstat(file.get(), &status) != 0 || Stamp::of(status) != *stamp)) {
    return changed_while_served(path);
  }
  return {};
}

Result<> DiskFile::write(std::uint64_t offset, std::string_view bytes) const {
  const Descriptor file = open(O_WRONLY);
  if (!file) return disk_failure("write", path, errno);
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t size =
        ::pwrite(file.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return disk_failure("write", path, errno);
    done += static_cast<std::size_t>(size);
  }
  // The disk then works while the rest comes, and not only at the final sync.
  ::sync_file_range(file.get(), static_cast<off_t>(offset), std::ssize(bytes),
                    SYNC_FILE_RANGE_WRITE);
  return {};
}

}  // namespace hivekad::models
