#include "models/content/listing.hpp"

#include <algorithm>
#include <array>
#include <system_error>

#include <fnmatch.h>

#include <hivekad/errors.hpp>
#include <hivekad/files.hpp>
#include <hivekad/key_files.hpp>
#include <hivekad/text.hpp>

#include "core/keys.hpp"
#include "core/owner_key.hpp"
#include "models/content/disk.hpp"
#include "models/content/manifest.hpp"

namespace hivekad::models {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestKeyFile = 64 << 10;
constexpr std::array kKeyNames = {"*.pem", "*.key", "*.p12", "*.pfx", "*.ppk", "*.jks"};

/// A pattern stands for a path from the top of the folder, or for a name at any depth.
bool matches(const auto& patterns, const fs::path& relative) {
  return std::ranges::any_of(patterns, [&](std::string pattern) {
    while (pattern.ends_with('/')) pattern.pop_back();
    const bool is_from_top = pattern.starts_with("./");
    return ::fnmatch(pattern.c_str() + (is_from_top ? 2 : 0), relative.c_str(), FNM_PATHNAME) ==
               0 ||
           ::fnmatch(pattern.c_str(), relative.filename().c_str(), 0) == 0;
  });
}

/// A wildcard is easily wider than its user thinks, so only these can add a secret.
std::vector<std::string> without_wildcards(std::vector<std::string> patterns) {
  std::erase_if(patterns, [](const auto& it) { return it.find_first_of("*?[") != it.npos; });
  return patterns;
}

bool is_hidden(const fs::path& name) {
  return name.native().starts_with('.') && name != ".gitattributes";
}

bool is_key(const fs::path& file) {
  if (matches(kKeyNames, file.filename())) return true;
  if (std::cmp_greater(Stamp::of(file).size, kLongestKeyFile)) return false;
  const auto content = read_file(file, kLongestKeyFile);
  if (!content) return false;
  return content->find("PRIVATE KEY-----") != std::string::npos || check_swarm_key(*content) ||
         PrivateKey::from_protobuf(*content) || (content->starts_with('0') && OwnerKey::load(file));
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// A snapshot in the Hugging Face cache is made of links into the `blobs` beside `snapshots`.
fs::path blobs_of(const fs::path& folder) {
  for (fs::path above = folder; above.has_relative_path(); above = above.parent_path()) {
    const fs::path repository = above.parent_path().parent_path();
    // The cache's folders have names such as "models--gpt2".
    if (above.parent_path().filename() == "snapshots" &&
        repository.filename().native().find("s--") != std::string::npos) {
      return repository / "blobs";
    }
  }
  return {};
}

class Lister {
 public:
  Lister(const fs::path& folder, const std::set<std::string>& weights, const ServeOptions& options)
      : top_(fs::canonical(folder)), blobs_(blobs_of(top_)), weights_(weights), options_(options) {}

  Result<Listing> run() {
    if (auto listed = list({}, top_); !listed) return listed.error();
    std::ranges::sort(listing_.files);
    std::ranges::sort(listing_.empty_folders);
    std::ranges::sort(listing_.left_out, {}, &LeftOut::path);
    return std::move(listing_);
  }

 private:
  /// `real` is where the folder is once all links are followed.
  Result<> list(const fs::path& relative, const fs::path& real) {
    if (options_.stop.stop_requested()) return call_cancelled();
    const std::size_t before = count();
    entered_.push_back(real);
    for (const fs::directory_entry& entry : fs::directory_iterator(real)) {
      if (auto added = add(relative / entry.path().filename(), entry); !added) return added;
    }
    entered_.pop_back();
    if (count() == before && !relative.empty()) listing_.empty_folders.push_back(relative);
    return {};
  }

  Result<> add(const fs::path& relative, const fs::directory_entry& entry) {
    if (count() >= kMaxPaths) {
      return fail(ErrorCode::invalid_argument, "the folder has over {} files", kMaxPaths);
    }
    std::error_code dangling;
    const fs::path real = entry.is_symlink() ? fs::canonical(entry, dangling) : entry.path();
    if (const auto why = reason_to_leave_out(relative, entry, real); !why.empty()) {
      listing_.left_out.push_back({relative, std::string(why)});
      return {};
    }
    if (auto sound = check_path(relative.native()); !sound) return sound;
    if (entry.is_directory()) return list(relative, real);
    listing_.files.push_back(relative);
    return {};
  }

  std::string_view reason_to_leave_out(const fs::path& relative, const fs::directory_entry& entry,
                                       const fs::path& real) const {
    if (matches(options_.exclude, relative)) return "it is excluded";
    if (real.empty()) return "it is a link to nothing";
    if (!entry.is_regular_file() && !entry.is_directory()) return "it is not a file or a folder";
    if (std::ranges::count(entered_, real) > 0) return "it is a link to a folder that it is in";
    if (matches(named_, relative) || weights_.contains(relative)) return {};
    if (is_hidden(relative.filename()) && !matches(options_.include, relative)) {
      return "it is hidden";
    }
    const bool is_blob = real.parent_path() == blobs_ && entry.is_regular_file();
    if (entry.is_symlink() && !is_blob) {
      if (!is_inside(real, top_)) return "it is a link that leads out of the model";
      if (is_kept_back(real.lexically_relative(top_))) return "it is a link to what is left out";
    }
    return entry.is_regular_file() && is_key(entry.path()) ? "it looks like a key" : "";
  }

  bool is_kept_back(fs::path relative) const {
    for (; !relative.empty(); relative = relative.parent_path()) {
      if (is_hidden(relative.filename()) || matches(options_.exclude, relative) ||
          matches(kKeyNames, relative)) {
        return true;
      }
    }
    return false;
  }

  std::size_t count() const { return listing_.files.size() + listing_.empty_folders.size(); }

  fs::path top_;
  fs::path blobs_;
  const std::set<std::string>& weights_;
  const ServeOptions& options_;
  std::vector<std::string> named_ = without_wildcards(options_.include);
  std::vector<fs::path> entered_;
  Listing listing_;
};

}  // namespace

Result<Listing> list_folder(const fs::path& folder, const std::set<std::string>& weights,
                            const ServeOptions& options) try {
  return Lister(folder, weights, options).run();
} catch (const fs::filesystem_error& error) {
  return disk_failure("read", error.path1().empty() ? folder : error.path1(), error.code().value());
}

}  // namespace hivekad::models
