#pragma once

#include <cstdint>
#include <string>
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
  /// Left to whoever knows the file's path.
  std::string file;

  friend bool operator==(const StoredTensor&, const StoredTensor&) = default;
};

bool looks_like_safetensors(std::string_view head);

/// The tensors in the byte order of their names. It checks that their ranges fit their shapes and
/// cover the rest of the file exactly.
Result<std::vector<StoredTensor>> read_safetensors_header(InputFile& file);

struct SafetensorsLayout {
  /// All that comes before the elements.
  std::string header;
  /// Where each tensor's elements go, counted from the start of the file.
  std::vector<std::uint64_t> offsets;
  std::uint64_t file_bytes = 0;
};

/// For tensors whose names, dtypes and sizes the format allows. The widest elements come first, so
/// that all are aligned for a reader that maps the file.
Result<SafetensorsLayout> lay_out_safetensors(const std::vector<TensorDescription>& tensors);

}  // namespace hivekad::tensor
