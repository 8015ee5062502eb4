#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

#include <hivekad/result.hpp>

#include "models/sharing/messages.hpp"

// Where files are cut into chunks. A safetensors file is cut at its tensors, so that a tensor has
// the same chunks wherever it lies, and a later version can reuse them.

namespace hivekad::models {

inline constexpr std::size_t kLeastChunkBytes = std::size_t{16} << 10;

/// Short chunks pass through a crowd sooner, and long ones cost less to list and to ask for.
std::size_t chunk_bytes_for(std::uint64_t model_bytes);

/// The lengths of a file's header and of each of its tensors, in the order in which they lie. Any
/// other file is one part. It fails if a file is named as safetensors, and is not.
Result<std::vector<std::uint64_t>> parts_of(const std::filesystem::path& file, std::uint64_t size);

/// The lengths of the chunks. Small tensors share one, but never with the header.
std::vector<std::size_t> cut(const std::vector<std::uint64_t>& parts, std::size_t chunk_bytes);

}  // namespace hivekad::models
