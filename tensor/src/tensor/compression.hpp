#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <hivekad/tensor_message.hpp>

#include "tensor/arithmetic.hpp"

// The data field of a tensor message. docs/tensors.md has each layout.

namespace hivekad::tensor {

/// Whether the data is the tensor's own bytes.
bool travels_as_it_is(const Tensor& tensor, const EncodeOptions& options);
/// Fails if the tensor cannot be sent with these options.
Result<std::uint64_t> data_bytes(const Tensor& tensor, const EncodeOptions& options);
/// `data` has data_bytes().
void compress(std::span<char> data, const Tensor& tensor, const EncodeOptions& options);

/// Checks all of `data` before it allocates.
Result<Tensor> decompress(const TensorDescription& description, Compression compression,
                          std::string_view data);

/// No valid data is longer. Fails if there is no such tensor, or it cannot be compressed that way.
Result<std::uint64_t> max_data_bytes(const TensorDescription& description, Compression compression);

// The steps of compress() and decompress(), for floats in memory that the caller reuses.

/// `compression` must not be `none`, and must be one that max_data_bytes() accepts. `data` has that
/// size.
void compress_into(std::span<char> data, const Floats& elements, const Tensor::Shape& shape,
                   Compression compression);

/// The next two functions take only data that has passed this check.
Result<> check_data(const TensorDescription& description, Compression compression,
                    std::string_view data);

/// The data itself, if it holds nothing but the elements as floats of some type.
std::optional<Floats> plain_elements(const TensorDescription& description, Compression compression,
                                     std::string_view data);

/// `out` may have another floating type than the description.
void decompress_into(const MutableFloats& out, const TensorDescription& description,
                     Compression compression, std::string_view data);

}  // namespace hivekad::tensor
