#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "models/output/layout.hpp"
#include "models/output/receipt.hpp"

namespace hivekad::models {

/// The files in an output folder. A fetch may replace only those that a fetch put there, and that
/// nobody has changed since. All others are its user's. These calls throw filesystem_error.
class PresentFiles {
 public:
  struct Survey {
    /// The files that the next model has too, with the same content.
    std::set<std::string> same;
    /// Those of them that are the user's.
    std::set<std::string> adopted;
    /// The fetched files that will go.
    std::vector<std::string> outdated;
    /// The user's other files, but for those in folders of their own.
    std::vector<std::string> beside;
  };

  /// The receipt may be null, and must outlive this object.
  PresentFiles(std::filesystem::path folder, const Receipt* receipt);

  /// Fails with `refused` if a file of the user's is where the next model needs to be.
  Result<Survey> survey(const Manifest& next, const Layout& layout);

  /// For a folder whose place `successor` has taken. It moves the user's files there, and removes
  /// the rest.
  void hand_over(const std::filesystem::path& successor, const Manifest& next);

 private:
  Result<> survey(const std::filesystem::path& relative, bool is_blocked, const Manifest& next,
                  const Layout& layout, Survey& found);
  void hand_over(const std::filesystem::path& relative, const std::filesystem::path& successor,
                 const Manifest& next);

  bool is_fetched(const std::string& relative);
  bool is_same(const std::string& relative, const Manifest& next);
  bool has_content(const std::string& relative, const Manifest& manifest);
  bool was_a_folder(const std::string& relative) const { return folders_.contains(relative); }

  std::filesystem::path folder_;
  const Receipt* receipt_;
  std::set<std::string> folders_;
  /// So that a file is read once for each manifest, however often it is asked about.
  std::map<std::pair<std::string, const Manifest*>, std::pair<Stamp, bool>> verdicts_;
};

}  // namespace hivekad::models
