#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <hivekad/schema.hpp>

namespace hivekad::tensor {

/// Whether an element is smaller than a byte, and so has no address of its own.
bool is_sub_byte(DType dtype);

/// From a safetensors name such as "F32". "F4" gives float4_e2m1fn_x2.
std::optional<DType> dtype_from_safetensors(std::string_view name);
/// From a NumPy code without its byte order, such as "f4".
std::optional<DType> dtype_from_numpy(std::string_view code);

/// Empty for a dtype that safetensors lacks.
std::string_view safetensors_name(DType dtype);

/// Such as "float32 [2, 3]", for messages.
std::string type_text(const TensorDescription& tensor);

/// The size of the elements. Fails for a negative dimension, a size that overflows, or elements of
/// 4 or 6 bits that end within a byte.
Result<std::uint64_t> byte_size(const TensorDescription& tensor);

/// The device as a tensor that is on it prints it.
Result<std::string> parse_device(std::string_view text);

}  // namespace hivekad::tensor
