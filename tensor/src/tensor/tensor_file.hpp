#pragma once

#include <filesystem>
#include <vector>

#include "tensor/safetensors.hpp"

namespace hivekad::tensor {

/// Reads a safetensors file, an index with its shards, a .npy file or a JSON list. Only tensors
/// from safetensors have a file and a place. Errors leave the path to the caller.
Result<std::vector<StoredTensor>> read_tensor_file(const std::filesystem::path& path);

void sort_by_name(std::vector<StoredTensor>& tensors);

}  // namespace hivekad::tensor
