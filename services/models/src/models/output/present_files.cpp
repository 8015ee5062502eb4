#include "models/output/present_files.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad::models {
namespace {

namespace fs = std::filesystem;

std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  return {fs::directory_iterator(folder), fs::directory_iterator()};
}

bool is_real_folder(const fs::path& path) {
  return fs::is_directory(fs::symlink_status(path));
}

/// All zeros if there is nothing at the path. It does not follow a link.
Stamp own_stamp_of(const fs::path& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0 ? Stamp::of(status) : Stamp();
}

}  // namespace

PresentFiles::PresentFiles(fs::path folder, const Receipt* receipt)
    : folder_(std::move(folder)), receipt_(receipt) {
  if (receipt_ == nullptr) return;
  if (auto layout = Layout::of(*receipt_->manifest, false)) folders_ = std::move(layout->folders);
}

Result<PresentFiles::Survey> PresentFiles::survey(const Manifest& next, const Layout& layout) {
  Survey found;
  if (!fs::exists(folder_)) return found;
  if (auto done = survey({}, false, next, layout, found); !done) return done.error();
  return found;
}

/// `is_blocked` says that the next model has a file where this folder is, or one above it.
Result<> PresentFiles::survey(const fs::path& relative, bool is_blocked, const Manifest& next,
                              const Layout& layout, Survey& found) {
  for (const fs::directory_entry& entry : entries_of(folder_ / relative)) {
    const std::string path = relative / entry.path().filename();
    const bool needs_file = is_blocked || layout.files.contains(path);
    const bool needs_folder = layout.folders.contains(path);
    if (is_real_folder(entry)) {
      if (!needs_file && !needs_folder && !was_a_folder(path)) continue;
      if (auto done = survey(path, needs_file, next, layout, found); !done) return done;
    } else if (is_same(path, next)) {
      found.same.insert(path);
      if (!is_fetched(path)) found.adopted.insert(path);
    } else if (is_fetched(path)) {
      found.outdated.push_back(path);
    } else if (!needs_file && !needs_folder) {
      found.beside.push_back(path);
    } else {
      const bool was_fetched = receipt_ != nullptr && receipt_->files.contains(path) &&
                               receipt_->files.at(path).is_fetched;
      return fail(ErrorCode::refused,
                  "'{}' is in the way, and {}. Move or remove it, or fetch to another folder",
                  printable(entry.path().string()),
                  was_fetched ? "has been changed since it was fetched" : "no fetch put it there");
    }
  }
  return {};
}

void PresentFiles::hand_over(const fs::path& successor, const Manifest& next) {
  hand_over({}, successor, next);
}

void PresentFiles::hand_over(const fs::path& relative, const fs::path& successor,
                             const Manifest& next) {
  // Its user may have made it read-only.
  std::error_code ignored;
  fs::permissions(folder_ / relative, fs::perms::owner_all, fs::perm_options::add, ignored);
  for (const fs::directory_entry& entry : entries_of(folder_ / relative)) {
    const std::string path = relative / entry.path().filename();
    const Stamp old = own_stamp_of(entry);
    const Stamp there = own_stamp_of(successor / path);
    const bool is_taken = there != Stamp();
    // The user may have saved it anew since the folders changed places.
    const bool is_outdated = is_taken && next.find(path) == nullptr && there.written > old.written;
    if (is_real_folder(entry) && (is_taken || was_a_folder(path))) {
      hand_over(path, successor, next);
    } else if (there.inode == old.inode || is_fetched(path) || is_outdated) {
      fs::remove(entry);
    } else {
      fs::create_directories(successor / relative);
      fs::rename(entry, successor / path);
    }
  }
  fs::remove(folder_ / relative);
}

bool PresentFiles::is_fetched(const std::string& relative) {
  if (receipt_ == nullptr) return false;
  const auto file = receipt_->files.find(relative);
  if (file == receipt_->files.end() || !file->second.is_fetched) return false;
  return !fs::is_symlink(folder_ / relative) && has_content(relative, *receipt_->manifest);
}

bool PresentFiles::is_same(const std::string& relative, const Manifest& next) {
  const Manifest::File* file = next.find(relative);
  if (file == nullptr) return false;
  if (!is_fetched(relative) || next.chunk_bytes != receipt_->manifest->chunk_bytes) {
    return has_content(relative, next);
  }
  const Manifest& old = *receipt_->manifest;
  return std::ranges::equal(
      old.chunks_of(*old.find(relative)), next.chunks_of(*file),
      [](const auto& a, const auto& b) { return a.hash == b.hash && a.size == b.size; });
}

bool PresentFiles::has_content(const std::string& relative, const Manifest& manifest) {
  const fs::path path = folder_ / relative;
  const Manifest::File* file = manifest.find(relative);
  const Stamp stamp = Stamp::of(path);
  if (file == nullptr || !fs::is_regular_file(path) || std::cmp_not_equal(stamp.size, file->size)) {
    return false;
  }
  if (receipt_ != nullptr && &manifest == receipt_->manifest.get() &&
      receipt_->files.at(relative).stamp == stamp) {
    return true;
  }
  auto& [read_at, is_right] = verdicts_[{relative, &manifest}];
  if (std::exchange(read_at, stamp) == stamp) return is_right;
  std::string bytes;
  is_right = std::ranges::all_of(manifest.chunks_of(*file), [&](const Manifest::Chunk& chunk) {
    bytes.resize(chunk.size);
    return DiskFile{path}.read(chunk.begin - file->begin, bytes) && chunk.matches(bytes);
  });
  return is_right;
}

}  // namespace hivekad::models
