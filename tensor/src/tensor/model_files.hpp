#pragma once

#include <filesystem>
#include <vector>

#include <hivekad/schema.hpp>

#include "tensor/safetensors.hpp"

// The parts of read_schema() that serving a model needs too.

namespace hivekad::tensor {

/// As read_schema(), with the file and the place of each tensor. It takes only safetensors.
Result<std::vector<StoredTensor>> locate_tensors(const std::filesystem::path& path);

Result<> apply_options(const SchemaOptions& options, std::vector<TensorDescription>& tensors);

}  // namespace hivekad::tensor
