#include <algorithm>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "models/content/cuts.hpp"
#include "models/output/draft.hpp"
#include "models/output/output.hpp"
#include "models/output/present_files.hpp"
#include "models/output/sidecar.hpp"

namespace hivekad::models {
namespace {

namespace fs = std::filesystem;

/// Turns what the file system throws into an error.
template <class Action>
auto on_disk(const fs::path& output, const Action& action) -> decltype(action()) try {
  return action();
} catch (const fs::filesystem_error& error) {
  return disk_failure("write", error.path1().empty() ? output : error.path1(),
                      error.code().value());
}

Error unfit(const fs::path& output, std::string_view why) {
  return fail(ErrorCode::invalid_argument, "cannot write '{}': {}", printable(output.string()),
              why);
}

bool is_mount_point(const fs::path& folder) {
  constexpr std::uint64_t kMountRoot = 0x2000;  // STATX_ATTR_MOUNT_ROOT, which old headers lack.
  struct statx status{};
  return ::statx(AT_FDCWD, folder.c_str(), 0, 0, &status) == 0 &&
         (status.stx_attributes & kMountRoot) != 0;
}

/// A link to a folder stands for that folder. A link to a file is replaced, as by any rename.
Result<fs::path> resolve(const fs::path& given) {
  if (given.empty()) return unfit(given, "the path is empty");
  const fs::file_status status = fs::status(given);
  if (fs::is_directory(status)) {
    const fs::path folder = fs::canonical(given);
    std::error_code removed;
    const fs::path here = fs::current_path(removed);
    const bool has_us = std::ranges::mismatch(folder, here).in1 == folder.end();
    if (!has_us && !is_mount_point(folder)) return folder;
    return unfit(given, fmt::format("a fetch replaces the whole folder, and {}. Name one inside it",
                                    has_us ? "this process is in it" : "it is a mount point"));
  }
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    return unfit(given, "it is not a regular file or a folder");
  }
  fs::path path = fs::absolute(given);
  while (!path.has_filename()) path = path.parent_path();
  return path;
}

class DiskOutput final : public Output {
 public:
  DiskOutput(const fs::path& path, bool is_named_as_folder, const FetchOptions& options)
      : path_(path), is_named_as_folder_(is_named_as_folder), options_(options), sidecar_(path) {}

  Result<> open() { return sidecar_.open(options_); }

  const Receipt* receipt() const override { return sidecar_.receipt(); }

  std::optional<Content> content_if_intact() const override {
    const auto is_unchanged = [&](const auto& file) {
      return Stamp::of(path_in(path_, file.first)) == file.second.stamp;
    };
    if (receipt() == nullptr || !std::ranges::all_of(receipt()->files, is_unchanged)) return {};
    const auto layout = Layout::of(*receipt()->manifest, receipt()->files.contains(""));
    auto content = layout ? layout->content_at(path_, O_RDONLY) : layout.error();
    if (!content) return {};
    return std::move(*content);
  }

  Result<> relabel(const Receipt& receipt) override { return sidecar_.write_receipt(receipt); }

  Result<Filling> prepare(const std::shared_ptr<const Manifest>& manifest) override {
    return on_disk(path_, [&] { return make_draft(manifest); });
  }

  Result<> publish(Receipt receipt) override {
    return on_disk(path_, [&] { return swap_in(std::move(receipt)); });
  }

  void discard() override {
    std::error_code ignored;
    if (has_draft_) fs::remove_all(sidecar_.draft(), ignored);
  }

 private:
  Result<Filling> make_draft(const std::shared_ptr<const Manifest>& manifest) {
    const bool is_folder = is_named_as_folder_ || fs::is_directory(path_);
    if (is_folder && !manifest->is_folder()) {
      return fail(ErrorCode::refused, "'{}' is a folder, and the model is one file. Name a file",
                  printable(path_.string()));
    }
    const bool as_one_file =
        !is_folder && (fs::exists(path_) || path_.extension() == ".safetensors");
    auto layout = Layout::of(*manifest, as_one_file);
    if (!layout) return layout.error();
    draft_ = {sidecar_.draft(), path_, std::move(*layout)};
    present_.emplace(path_, receipt());
    const auto found = survey(*manifest);
    if (!found) return found.error();

    has_draft_ = true;
    auto filling = draft_.create(manifest, found->same, options_);
    if (!filling) return filling;
    std::vector old_files = found->outdated;
    old_files.insert(old_files.end(), found->same.begin(), found->same.end());
    for (const std::string& relative : old_files) {
      const fs::path path = path_in(path_, relative);
      if (Stamp::of(path) == Stamp::of(path_in(draft_.path, relative))) continue;
      if (auto done = reuse(path, manifest->chunk_bytes, *filling); !done) return done.error();
    }
    return filling;
  }

  Result<PresentFiles::Survey> survey(const Manifest& manifest) {
    if (draft_.layout.is_folder()) return present_.value().survey(manifest, draft_.layout);
    return fs::exists(path_) ? PresentFiles::Survey{.outdated = {""}} : PresentFiles::Survey();
  }

  static Result<> reuse(const fs::path& path, std::size_t chunk_bytes, Filling& filling) {
    const auto size = static_cast<std::uint64_t>(Stamp::of(path).size);
    const auto parts = parts_of(path, size);
    if (!parts || filling.is_complete()) return {};
    const Content old({{{0, size}, std::make_shared<DiskFile>(DiskFile{path})}});
    return filling.reuse(old, cut(*parts, chunk_bytes));
  }

  Result<> swap_in(Receipt receipt) {
    if (auto true_to = draft_.layout.check_headers(*receipt.manifest, draft_.path); !true_to) {
      discard();
      return true_to;
    }
    if (auto synced = draft_.sync(); !synced) return synced;
    const auto readers = sidecar_.lock_out_readers(options_);
    if (!readers) return readers.error();
    if (options_.stop.stop_requested()) return call_cancelled();
    // The user may have changed the output during the fetch.
    const auto found = survey(*receipt.manifest);
    if (!found) return found.error();
    for (const auto& [relative, file] : draft_.layout.files) {
      receipt.files[relative] = {Stamp::of(path_in(draft_.path, relative)),
                                 !found->adopted.contains(relative)};
    }
    if (auto unchanged = draft_.check_linked(); !unchanged) return unchanged;
    // These are then never missing. Any that cannot be linked is moved just after the swap.
    for (const std::string& relative : found->beside) {
      std::error_code ignored;
      fs::create_hard_link(path_ / relative, draft_.path / relative, ignored);
    }
    // From here on, that path may be the old output, with its user's files.
    has_draft_ = false;
    return sidecar_.swap_in(std::move(receipt));
  }

  fs::path path_;
  bool is_named_as_folder_;
  const FetchOptions& options_;
  Sidecar sidecar_;
  Draft draft_;
  bool has_draft_ = false;
  std::optional<PresentFiles> present_;
};

}  // namespace

Result<std::unique_ptr<Output>> open_disk_output(const fs::path& path,
                                                 const FetchOptions& options) {
  return on_disk(path, [&]() -> Result<std::unique_ptr<Output>> {
    const auto resolved = resolve(path);
    if (!resolved) return resolved.error();
    auto output = std::make_unique<DiskOutput>(*resolved, !path.has_filename(), options);
    if (auto opened = output->open(); !opened) return opened.error();
    return std::unique_ptr<Output>(std::move(output));
  });
}

}  // namespace hivekad::models
