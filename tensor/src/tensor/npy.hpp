#pragma once

#include <string_view>

#include <hivekad/schema.hpp>

#include "tensor/input_file.hpp"

namespace hivekad::tensor {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Describes the array in a .npy file of version 1, 2 or 3.
Result<TensorDescription> read_npy_header(InputFile& file);

}  // namespace hivekad::tensor
