#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <hivekad/schema.hpp>

#include "tensor/input_file.hpp"

namespace hivekad::tensor {

struct StoredTensor {
  TensorDescription description;
  /// Where its elements are, counted from the start of the file.
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

bool looks_like_safetensors(std::string_view head);

/// The tensors in the byte order of their names. It checks that their ranges fit their shapes and
/// cover the rest of the file exactly.
Result<std::vector<StoredTensor>> read_safetensors_header(InputFile& file);

}  // namespace hivekad::tensor
