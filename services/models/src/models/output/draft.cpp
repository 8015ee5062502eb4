#include "models/output/draft.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <system_error>
#include <vector>

#include <fcntl.h>
#include <unistd.h>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad::models {
namespace {

namespace fs = std::filesystem;

/// Leaves only what the layout has. A file with a second name goes too: the output may be using it.
void prune(const Draft& draft, const fs::path& relative) {
  const fs::path path = path_in(draft.path, relative);
  const fs::file_status status = fs::symlink_status(path);
  const bool is_folder =
      relative.empty() ? draft.layout.is_folder() : draft.layout.folders.contains(relative);
  if (is_folder && fs::is_directory(status)) {
    for (const auto& entry : std::vector(fs::directory_iterator(path), {})) {
      prune(draft, relative / entry.path().filename());
    }
  } else if (!fs::is_regular_file(status) || !draft.layout.files.contains(relative) ||
             fs::hard_link_count(path) > 1) {
    fs::remove_all(path);
  }
}

/// A model that its user has made private stays so.
void copy_permissions(const Draft& draft, const std::string& relative, fs::perms at_least) {
  std::error_code ignored;
  const fs::path path = path_in(draft.path, relative);
  const fs::file_status old = fs::status(path_in(draft.output, relative), ignored);
  if (old.type() != fs::status(path).type()) return;
  const fs::perms kept =
      fs::perms::all | (is_directory(old) ? fs::perms::set_gid : fs::perms::none);
  fs::permissions(path, (old.permissions() & kept) | at_least, ignored);
}

void create_folder(const Draft& draft, const std::string& relative) {
  fs::create_directory(path_in(draft.path, relative));
  copy_permissions(draft, relative, fs::perms::owner_all);
}

bool link_to_output(const Draft& draft, const std::string& relative) {
  const fs::path old = path_in(draft.output, relative);
  if (fs::is_symlink(old)) return false;
  fs::remove(path_in(draft.path, relative));
  return ::link(old.c_str(), path_in(draft.path, relative).c_str()) == 0;
}

Result<> create_file(const Draft& draft, const std::string& relative, const Layout::File& file) {
  const fs::path path = path_in(draft.path, relative);
  const auto failure = [&] {
    return disk_failure("write", path_in(draft.output, relative), errno);
  };
  const Descriptor opened(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!opened) return failure();
  copy_permissions(draft, relative, fs::perms::owner_read | fs::perms::owner_write);
  const auto size = static_cast<off_t>(file.size);
  if (::ftruncate(opened.get(), size) != 0) return failure();
  // A lack of space then shows before anything is fetched.
  while (size > 0 && ::fallocate(opened.get(), 0, 0, size) != 0) {
    if (errno == EOPNOTSUPP || errno == ENOSYS) break;
    if (errno != EINTR) return failure();
  }
  return file.head.empty() ? Result<>() : DiskFile{path}.write(0, file.head);
}

Result<> check_room(const Draft& draft, const std::vector<std::string>& to_write) {
  std::uint64_t needed = 0;
  for (const std::string& path : to_write) {
    const auto there = static_cast<std::uint64_t>(Stamp::of(path_in(draft.path, path)).size);
    needed += std::max(draft.layout.files.at(path).size, there) - there;
  }
  std::error_code unknown;
  const fs::space_info space = fs::space(draft.path.parent_path(), unknown);
  if (unknown || space.capacity == 0 || needed <= space.available) return {};
  return fail(ErrorCode::local_failure, "cannot write '{}': it needs {} bytes, and {} are free",
              printable(draft.output.string()), needed, space.available);
}

}  // namespace

Result<Filling> Draft::create(const std::shared_ptr<const Manifest>& manifest,
                              const std::set<std::string>& same, const FetchOptions& options) {
  prune(*this, {});
  linked.clear();
  if (layout.is_folder()) create_folder(*this, "");
  for (const std::string& folder : layout.folders) create_folder(*this, folder);

  std::vector<Range> trusted;
  std::vector<Range> begun;
  std::vector<std::string> to_write;
  for (const auto& [relative, file] : layout.files) {
    if (same.contains(relative) && link_to_output(*this, relative)) {
      linked[relative] = Stamp::of(path_in(path, relative));
      trusted.insert(trusted.end(), file.pieces.begin(), file.pieces.end());
      continue;
    }
    if (fs::exists(path_in(path, relative))) {
      begun.insert(begun.end(), file.pieces.begin(), file.pieces.end());
    }
    to_write.push_back(relative);
  }
  if (auto room = check_room(*this, to_write); !room) return room.error();
  std::set<std::uint64_t> inodes;
  for (const std::string& relative : to_write) {
    if (auto made = create_file(*this, relative, layout.files.at(relative)); !made) {
      return made.error();
    }
    if (inodes.insert(Stamp::of(path_in(path, relative)).inode).second) continue;
    return fail(ErrorCode::local_failure, "this disk cannot tell '{}' from another of its files",
                printable(relative));
  }

  auto content = layout.content_at(path, O_RDWR);
  if (!content) return content.error();
  Filling filling(manifest, std::move(*content), options);
  for (const Range& range : trusted) filling.trust(range);
  for (const Range& range : begun) {
    if (auto checked = filling.check(range); !checked) return checked.error();
  }
  return filling;
}

Result<> Draft::check_linked() const {
  for (const auto& [relative, stamp] : linked) {
    if (Stamp::of(path_in(path, relative)) == stamp) continue;
    return fail(ErrorCode::refused, "'{}' was changed during the fetch. Fetch again",
                printable(path_in(output, relative).string()));
  }
  return {};
}

Result<> Draft::sync() const {
  // The kernel's own times are coarse, and would not show a write that follows at once.
  std::timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  const std::array times{now, now};
  for (const auto& [relative, file] : layout.files) {
    if (linked.contains(relative)) continue;
    const Descriptor opened = DiskFile{path_in(path, relative)}.open(O_RDONLY);
    if (opened) ::futimens(opened.get(), times.data());
    if (!opened || ::fsync(opened.get()) != 0) {
      return disk_failure("write", path_in(output, relative), errno);
    }
  }
  for (const std::string& folder : layout.folders) sync_folder(path / folder);
  if (layout.is_folder()) sync_folder(path);
  return {};
}

void sync_folder(const fs::path& folder) {
  const Descriptor opened(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (opened) ::fsync(opened.get());
}

}  // namespace hivekad::models
