#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include <hivekad/models.hpp>

namespace hivekad::models {

/// What of a folder is served. Paths are relative to it, and sorted.
struct Listing {
  std::vector<std::string> files;
  std::vector<std::string> empty_folders;
  std::vector<LeftOut> left_out;
};

/// `weights` are the model's own safetensors files, which may be links to anywhere.
Result<Listing> list_folder(const std::filesystem::path& folder,
                            const std::set<std::string>& weights, const ServeOptions& options);

}  // namespace hivekad::models
