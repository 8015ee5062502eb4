#include "models/content/cuts.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tensor/safetensors.hpp"

namespace hivekad::models {

std::size_t chunk_bytes_for(std::uint64_t model_bytes) {
  // The two costs balance at a multiple of the square root.
  const auto balance = static_cast<std::size_t>(8 * std::sqrt(static_cast<double>(model_bytes)));
  return std::clamp(std::bit_ceil(balance), kLeastChunkBytes, kMaxChunkBytes);
}

Result<std::vector<std::uint64_t>> parts_of(const std::filesystem::path& file, std::uint64_t size) {
  const bool must_be = file.extension() == ".safetensors";
  auto input = tensor::InputFile::open(file);
  auto stored = input ? tensor::read_safetensors_header(*input) : input.error();
  if (!stored && must_be) return stored.error();
  if (!stored || stored->empty() || input->size() != size) return std::vector{size};
  std::ranges::sort(*stored, {}, &tensor::StoredTensor::offset);
  std::vector<std::uint64_t> parts{stored->front().offset};
  for (const tensor::StoredTensor& tensor : *stored) parts.push_back(tensor.bytes);
  return parts;
}

std::vector<std::size_t> cut(const std::vector<std::uint64_t>& parts, std::size_t chunk_bytes) {
  std::vector<std::size_t> lengths;
  bool has_room = false;
  for (const std::uint64_t& part : parts) {
    if (part == 0) continue;
    const bool is_small = part <= chunk_bytes / 2 && &part != parts.data();
    if (is_small && has_room && lengths.back() + part <= chunk_bytes) {
      lengths.back() += part;
      continue;
    }
    lengths.insert(lengths.end(), part / chunk_bytes, chunk_bytes);
    if (part % chunk_bytes != 0) lengths.push_back(part % chunk_bytes);
    has_room = is_small;
  }
  return lengths;
}

}  // namespace hivekad::models
