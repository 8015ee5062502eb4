#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tensor/safetensors.hpp"

namespace hivekad::tensor {

struct FoundTensors {
  std::vector<StoredTensor> tensors;
  /// What the user should know about the choice, such as which other weights the folder holds.
  std::vector<std::string> notices;
};

/// Reads the one model or pipeline in a folder, sorted by name. The errors have the codes that
/// locate_tensors() lists, and leave the folder's path to the caller.
Result<FoundTensors> read_model_folder(const std::filesystem::path& folder,
                                       const std::optional<std::string>& variant);

}  // namespace hivekad::tensor
