#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>

#include "models/output/filling.hpp"
#include "models/output/layout.hpp"

// The new model while it is fetched. These throw filesystem_error.

namespace hivekad::models {

struct Draft {
  std::filesystem::path path;
  /// Whose place it will take, and whose permissions it gets.
  std::filesystem::path output;
  Layout layout;
  /// The files that it shares with the output, as they were when they were linked.
  std::map<std::string, Stamp> linked;

  /// Makes the files, at their full sizes, and keeps what an earlier fetch left in them. The files
  /// in `same` are right at the output already, and are linked to if the disk allows.
  Result<Filling> create(const std::shared_ptr<const Manifest>& manifest,
                         const std::set<std::string>& same, const FetchOptions& options);
  /// Fails with `refused` if the output's user has written to a shared file since then.
  Result<> check_linked() const;
  /// Makes it survive a power cut.
  Result<> sync() const;
};

/// Makes the names in a folder durable, where the file system can.
void sync_folder(const std::filesystem::path& folder);

}  // namespace hivekad::models
