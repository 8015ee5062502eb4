#include "storage/folder.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "storage/format.hpp"

namespace hivekad::storage {
namespace {

namespace fs = std::filesystem;

// The draft comes first and is renamed last, so a half-made store is still known as ours.
constexpr const char* kMarker = "HIVEKAD";
constexpr const char* kDraftMarker = "HIVEKAD.new";
constexpr const char* kProbe = "HIVEKAD.probe";
constexpr std::string_view kMarkerPrefix = "hivekad store, format ";

Error system_failure(std::string_view what, int code = errno) {
  return fail(ErrorCode::local_failure, "{}: {}", what, std::generic_category().message(code));
}

Result<std::vector<std::string>> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (error) return system_failure("cannot list the folder", error.value());
  std::sort(names.begin(), names.end());
  return names;
}

Result<unsigned> read_marker(int folder) {
  const Descriptor file(openat(folder, kMarker, O_RDONLY | O_CLOEXEC));
  std::array<char, 64> buffer{};
  const auto size = file.get() < 0 ? -1 : read(file.get(), buffer.data(), buffer.size());
  if (size < 0) return system_failure("cannot read its HIVEKAD file");

  const std::string_view text(buffer.data(), static_cast<std::size_t>(size));
  unsigned version = 0;
  if (text.starts_with(kMarkerPrefix)) {
    std::from_chars(text.data() + kMarkerPrefix.size(), text.data() + text.size(), version);
  }
  if (version == 0) return fail(ErrorCode::local_failure, "its HIVEKAD file names no format");
  if (version <= kFormatVersion) return version;
  return fail(
      ErrorCode::local_failure,
      "the store has format {}, and this hivekad reads up to format {}; use a newer hivekad",
      version, kFormatVersion);
}

}  // namespace

Folder::~Folder() {
  // Closing alone keeps a lock while a forked child has a copy.
  if (descriptor_) flock(descriptor_.get(), LOCK_UN);
}

// The path is made absolute because the process may change its working folder later.
Folder::Folder(const fs::path& path)
    : path_(path.empty() ? path : fs::absolute(path)),
      descriptor_(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

Result<Folder> Folder::for_writing(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) return system_failure("cannot make the folder", error.value());
  Folder folder(path);
  const int fd = folder.descriptor_.get();
  if (fd < 0) return system_failure("cannot open the folder");
  // Unlike a POSIX lock, flock needs no file and also keeps out the rest of this process.
  if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return system_failure("cannot lock the folder");
    return fail(ErrorCode::local_failure, "the folder is in use by another node");
  }
  if (auto known = folder.inspect(); !known) return known.error();
  if (faccessat(fd, ".", W_OK, AT_EACCESS) != 0)
    return system_failure("cannot write to the folder");
  if (folder.is_new_) {
    if (auto written = folder.write_draft_marker(); !written) return written.error();
  }
  return folder;
}

Result<Folder> Folder::for_reading(const fs::path& path) {
  Folder folder(path);
  if (folder.descriptor_.get() < 0) {
    return system_failure(errno == ENOENT ? "there is no store" : "cannot open the folder");
  }
  if (auto known = folder.inspect(); !known) return known.error();
  if (folder.is_new_) return fail(ErrorCode::local_failure, "there is no store in the folder");
  return folder;
}

Result<> Folder::inspect() {
  auto names = names_in(path_);
  if (!names) return names.error();
  const auto has = [&](const char* name) { return std::ranges::count(*names, name) > 0; };
  if (has(kMarker)) {
    const auto format = read_marker(descriptor_.get());
    if (!format) return format.error();
    format_ = *format;
    return {};
  }
  is_new_ = true;
  // A fresh volume has lost+found, and file managers and git leave hidden files.
  std::erase_if(*names, [](const auto& name) { return name == "lost+found" || name[0] == '.'; });
  if (names->empty() || has(kDraftMarker)) return {};
  return fail(ErrorCode::local_failure, "the folder is not a hivekad store, and holds {}",
              has("CURRENT") ? "another program's database"
                             : "other files, such as " + printable(names->front()));
}

Result<> Folder::write_draft_marker() const {
  const auto text = fmt::format("{}{}\n", kMarkerPrefix, kFormatVersion);
  const Descriptor file(
      openat(descriptor_.get(), kDraftMarker, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (file.get() < 0 || write(file.get(), text.data(), text.size()) != std::ssize(text) ||
      fsync(file.get()) != 0 || fsync(descriptor_.get()) != 0) {
    return system_failure("cannot write to the folder");
  }
  return {};
}

Result<> Folder::mark_complete() {
  const int fd = descriptor_.get();
  if (format_ == kFormatVersion) return {};
  // The digit is written in place, which needs no room on the disk.
  const Descriptor file(is_new_ ? -1 : openat(fd, kMarker, O_WRONLY | O_CLOEXEC));
  const char digit = '0' + kFormatVersion;
  const bool is_marked =
      is_new_ ? renameat(fd, kDraftMarker, fd, kMarker) == 0 && fsync(fd) == 0
              : pwrite(file.get(), &digit, 1, kMarkerPrefix.size()) == 1 && fsync(file.get()) == 0;
  if (!is_marked) return system_failure("cannot write to the folder");
  is_new_ = false;
  format_ = kFormatVersion;
  return {};
}

Folder::Space Folder::space() const {
  struct statvfs disk{};
  if (fstatvfs(descriptor_.get(), &disk) != 0 || disk.f_blocks == 0) return {INT64_MAX, INT64_MAX};
  return {disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize};
}

std::vector<fs::path> Folder::logs() const {
  std::vector<fs::path> logs;
  for (const std::string& name : names()) {
    if (name.ends_with(".log") && name.find_first_not_of("0123456789") == name.size() - 4) {
      logs.push_back(path_ / name);
    }
  }
  // A number gets longer after 999999.
  std::ranges::stable_sort(logs, {}, [](const fs::path& log) { return log.native().size(); });
  return logs;
}

Result<> Folder::check_room(std::uint64_t bytes) const {
  const Descriptor file(openat(descriptor_.get(), kProbe, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  if (file.get() < 0) return system_failure("cannot write to the store");
  unlinkat(descriptor_.get(), kProbe, 0);
  const int code = posix_fallocate(file.get(), 0, static_cast<off_t>(bytes));
  if (code != 0) return system_failure("cannot write to the store", code);
  return {};
}

std::vector<std::string> Folder::names() const {
  return names_in(path_).value();
}

}  // namespace hivekad::storage
