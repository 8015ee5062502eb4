#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/schema.hpp>

#include "tensor/safetensors.hpp"

// The parts of read_schema() that serving a model needs too.

namespace hivekad::tensor {

/// As read_schema(), with the file and the place of each tensor. It takes only safetensors. A
/// folder's files are spelled `path / relative`, with links unresolved. It fails with
/// - `not_found` for a folder with no safetensors model, which includes one that has a model only
///   in a subfolder, and a pipeline with a component that has only pickles;
/// - `refused` for a folder with several models or variants to choose from;
/// - `invalid_argument` for all else.
Result<std::vector<StoredTensor>> locate_tensors(const std::filesystem::path& path,
                                                 const std::optional<std::string>& variant = {});

Result<> apply_options(const SchemaOptions& options, std::vector<TensorDescription>& tensors);

}  // namespace hivekad::tensor
