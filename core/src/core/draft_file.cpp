#include <cerrno>
#include <cstdio>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <hivekad/errors.hpp>
#include <hivekad/files.hpp>
#include <hivekad/text.hpp>

#include "core/crypto.hpp"

namespace hivekad {
namespace {

namespace fs = std::filesystem;

/// The only way to give a name to a file that has none, without privileges.
std::string link_to(const Descriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.get());
}

bool rename_draft(const char* draft, const char* path, IfExists if_exists) {
  if (if_exists == IfExists::replace) return std::rename(draft, path) == 0;
  if (::link(draft, path) == 0) return ::unlink(draft) == 0;
  // Some file systems have no hard links, and others no such rename.
  return errno != EEXIST && ::renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0;
}

}  // namespace

DraftFile::DraftFile(fs::path path)
    : path_(std::move(path)),
      folder_(path_.has_parent_path() ? path_.parent_path() : "."),
      draft_(folder_ / fmt::format(".hivekad-{:016x}", random_u64())) {}

DraftFile::~DraftFile() {
  if (has_name_) ::unlink(draft_.c_str());
}

Result<> DraftFile::open(std::optional<unsigned> mode) {
  std::error_code error;
  const fs::file_status there = fs::status(path_, error);
  if (!path_.has_filename() || (fs::exists(there) && !fs::is_regular_file(there))) {
    return fail(ErrorCode::invalid_argument, "cannot write '{}': it is not a regular file",
                printable(path_.string()));
  }
  if (error == std::errc::filename_too_long) return failure(error.value());
  const unsigned first_mode = mode.value_or(0666);
  file_ = Descriptor(::open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, first_mode));
  if (!file_ || ::access(link_to(file_).c_str(), F_OK) != 0) {
    const int named = ::open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, first_mode);
    if (named < 0) return failure(errno);
    file_ = Descriptor(named);
    has_name_ = true;
  }
  if (mode && ::fchmod(file_.get(), *mode) != 0) return failure(errno);
  return {};
}

Result<> DraftFile::write(std::uint64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size =
        ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return failure(errno);
    bytes.remove_prefix(static_cast<std::size_t>(size));
    offset += static_cast<std::uint64_t>(size);
  }
  return {};
}

Result<> DraftFile::sync() {
  if (::fsync(file_.get()) != 0) return failure(errno);
  return {};
}

Result<> DraftFile::publish(IfExists if_exists) {
  // A link cannot replace a file, so it goes by way of the draft's name.
  has_name_ = has_name_ || ::linkat(AT_FDCWD, link_to(file_).c_str(), AT_FDCWD, draft_.c_str(),
                                    AT_SYMLINK_FOLLOW) == 0;
  if (!has_name_ || !rename_draft(draft_.c_str(), path_.c_str(), if_exists)) return failure(errno);
  has_name_ = false;
  // This makes the name durable. Not every file system can, and the content is safe already.
  const Descriptor folder(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) ::fsync(folder.get());
  return {};
}

Error DraftFile::failure(int cause) const {
  const bool is_typo = cause == ENOENT || cause == ENOTDIR || cause == ENAMETOOLONG;
  const ErrorCode code = is_typo ? ErrorCode::invalid_argument : ErrorCode::local_failure;
  return fail(cause == EEXIST ? ErrorCode::refused : code, "cannot write '{}': {}",
              printable(path_.string()), std::generic_category().message(cause));
}

}  // namespace hivekad
