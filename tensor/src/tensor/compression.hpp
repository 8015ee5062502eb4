#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <hivekad/tensor_message.hpp>

// The data field of a tensor message. docs/tensors.md has each layout.

namespace hivekad::tensor {

/// The tensor's own bytes if they travel as they are, and otherwise a view of `buffer`.
Result<std::string_view> compress(const Tensor& tensor, const EncodeOptions& options,
                                  std::string& buffer);

/// Checks all of `data` before it allocates.
Result<Tensor> decompress(const TensorDescription& description, Compression compression,
                          std::string_view data);

/// No valid data is longer. Fails if there is no such tensor, or it cannot be compressed that way.
Result<std::uint64_t> max_data_bytes(const TensorDescription& description, Compression compression);

}  // namespace hivekad::tensor
