#include "models/output/sidecar.hpp"

#include <cerrno>
#include <climits>
#include <cstdio>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/file.h>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "models/output/draft.hpp"
#include "models/output/present_files.hpp"
#include "models/pause.hpp"

namespace hivekad::models {
namespace {

namespace fs = std::filesystem;

constexpr auto kLock = "lock";
constexpr auto kReceipt = "receipt";
/// Exists from just before the swap until the old model is gone.
constexpr auto kNextReceipt = "receipt.next";
/// The folder that was the output, which may still have files of the user's.
constexpr auto kOld = "old";

constexpr Duration kLockPause = std::chrono::milliseconds(50);

fs::path folder_beside(const fs::path& output) {
  const std::string name = output.filename();
  const std::string hidden = "." + name + ".hivekad";
  if (hidden.size() <= NAME_MAX) return output.parent_path() / hidden;
  return output.parent_path() / ("." + to_hex(hash_of(name)) + ".hivekad");
}

/// A file system that has no locks lets everybody in.
Result<> wait_for_lock(const Descriptor& file, const std::string& why,
                       const FetchOptions& options) {
  for (bool is_first = true; ::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
    if (std::exchange(is_first, false) && options.on_wait) options.on_wait(why);
    if (!pause(kLockPause, options.stop)) return call_cancelled();
  }
  return {};
}

Result<std::optional<Receipt>> read_receipt(const fs::path& path) {
  const auto bytes = read_file(path, 4 * kMaxManifestBytes);
  if (!bytes && bytes.error().code == ErrorCode::not_found) return std::optional<Receipt>();
  if (!bytes) return bytes.error();
  auto receipt = Receipt::parse(*bytes);
  if (receipt) return std::optional(std::move(*receipt));
  return fail(
      ErrorCode::local_failure,
      "cannot read '{}': {}. Without that file, the output's owner and version are forgotten",
      printable(path.string()), receipt.error().message);
}

}  // namespace

Sidecar::Sidecar(fs::path output) : output_(std::move(output)), folder_(folder_beside(output_)) {}

Sidecar::~Sidecar() {
  std::error_code ignored;
  if (!lock_) return;
  for (const char* kept : {kReceipt, kNextReceipt, kOld, "draft"}) {
    if (fs::exists(folder_ / kept, ignored)) return;
  }
  fs::remove(folder_ / kLock, ignored);
  fs::remove(folder_, ignored);
}

Result<> Sidecar::open(const FetchOptions& options) {
  if (auto locked = lock(options); !locked) return locked;
  auto receipt = read_receipt(folder_ / kReceipt);
  if (receipt) receipt_ = std::move(*receipt);
  if (auto recovered = recover(); !recovered) return recovered;
  if (fs::exists(output_)) return receipt ? Result<>() : receipt.error();
  receipt_.reset();
  fs::remove(folder_ / kReceipt);
  return {};
}

Result<> Sidecar::lock(const FetchOptions& options) {
  const fs::path path = folder_ / kLock;
  while (true) {
    if (::mkdir(folder_.c_str(), 0777) != 0 && errno != EEXIST) {
      return disk_failure("write", output_, errno);
    }
    // A link would let whoever made it choose what is removed.
    if (fs::is_symlink(folder_)) return disk_failure("write", folder_, ELOOP);
    Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
    if (!file && errno == ENOENT) continue;
    if (!file) return disk_failure("write", path, errno);
    if (auto locked = wait_for_lock(file, "another fetch has the same output", options); !locked) {
      return locked;
    }
    // The fetch that had it may have removed it.
    struct stat status{};
    if (::fstat(file.get(), &status) != 0) return disk_failure("write", path, errno);
    if (Stamp::of(path).inode != status.st_ino) continue;
    lock_ = std::move(file);
    return {};
  }
}

Result<> Sidecar::recover() {
  auto next = read_receipt(folder_ / kNextReceipt);
  if (!next) return next.error();
  if (!*next) return {};
  if (Stamp::of(draft()).inode != (*next)->inode) {
    finish_swap(std::move(**next));
    return {};
  }
  if (fs::exists(folder_ / kOld)) fs::rename(folder_ / kOld, output_);
  fs::remove(folder_ / kNextReceipt);
  return {};
}

Result<> Sidecar::write_receipt(const Receipt& receipt) {
  auto written = write_file(folder_ / kReceipt, receipt.serialize());
  if (written) receipt_ = receipt;
  return written;
}

Result<Descriptor> Sidecar::lock_out_readers(const FetchOptions& options) const {
  Descriptor folder(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const auto locked = wait_for_lock(folder, "a reader has locked the output", options);
  if (!locked) return locked.error();
  return folder;
}

Result<> Sidecar::swap_in(Receipt receipt) {
  receipt.inode = Stamp::of(draft()).inode;
  if (auto noted = write_file(folder_ / kNextReceipt, receipt.serialize()); !noted) return noted;
  if (!fs::is_directory(draft()) || !fs::exists(output_)) {
    fs::rename(draft(), output_);
  } else if (::renameat2(AT_FDCWD, draft().c_str(), AT_FDCWD, output_.c_str(), RENAME_EXCHANGE) !=
             0) {
    // NFS, for one, cannot exchange. The output is then missing for a moment, but never a blend.
    fs::rename(output_, folder_ / kOld);
    fs::rename(draft(), output_);
  }
  sync_folder(output_.parent_path());
  finish_swap(std::move(receipt));
  return {};
}

void Sidecar::finish_swap(Receipt next) {
  if (fs::exists(draft())) fs::rename(draft(), folder_ / kOld);
  if (fs::exists(folder_ / kOld)) {
    PresentFiles(folder_ / kOld, receipt()).hand_over(output_, *next.manifest);
  }
  fs::rename(folder_ / kNextReceipt, folder_ / kReceipt);
  receipt_ = std::move(next);
}

}  // namespace hivekad::models
