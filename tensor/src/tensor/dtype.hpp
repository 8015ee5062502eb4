#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <hivekad/schema.hpp>

namespace hivekad::tensor {

/// From a safetensors name such as "F32".
std::optional<DType> dtype_from_safetensors(std::string_view name);
/// From a NumPy code without its byte order, such as "f4".
std::optional<DType> dtype_from_numpy(std::string_view code);

/// Empty for a dtype that safetensors lacks.
std::string_view safetensors_name(DType dtype);

/// Such as "float32 [2, 3]", for messages.
std::string type_text(const TensorDescription& tensor);

/// The size of the elements. Fails for a negative dimension, or a size that overflows.
Result<std::uint64_t> byte_size(const TensorDescription& tensor);

/// The device as a tensor that is on it prints it.
Result<std::string> parse_device(std::string_view text);

}  // namespace hivekad::tensor
