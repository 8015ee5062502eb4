#include "averaging/workspace.hpp"

#include <algorithm>
#include <utility>

#include "tensor/compression.hpp"

namespace hivekad::averaging {
namespace {

/// Bounds the search for a free buffer. More are in use only in large groups, or while a client's
/// replies are held back, and those are freed after their use.
constexpr std::size_t kMaxKeptBuffers = 64;
/// Lets one buffer hold a part's data or a whole message, without growing.
constexpr std::size_t kSpareBytes = 256;

}  // namespace

SharedBytes Workspace::buffer(std::size_t size) {
  // Growing a string clears the new bytes, so the best buffer is the one nearest in size.
  const auto distance = [size](const SharedBytes& it) {
    return it.use_count() > 1 ? SIZE_MAX : std::max(it->size(), size) - std::min(it->size(), size);
  };
  const auto best = std::ranges::min_element(buffers_, {}, distance);
  SharedBytes bytes;
  if (best != buffers_.end() && best->use_count() == 1) {
    bytes = *best;
  } else {
    bytes = std::make_shared<std::string>();
    bytes->reserve(size + kSpareBytes);
    if (buffers_.size() < kMaxKeptBuffers) buffers_.push_back(bytes);
  }
  bytes->resize(size);
  return bytes;
}

SharedBytes Workspace::encode(PartMessage& message, DType plain, std::span<const Term> terms,
                              double divisor) {
  const Compression compression = message.compression;
  const bool is_half = compression == Compression::float16;
  const bool needs_codec = !is_half && compression != Compression::none;
  const DType dtype = needs_codec ? DType::float32 : is_half ? DType::float16 : plain;
  const auto size = static_cast<std::size_t>(message.description.shape.front());
  SharedBytes data = buffer(size * element_size(dtype));
  // hivemind clamps. An exact round must not pass a clamped number off as the mean.
  tensor::combine({dtype, *data, is_half && !is_exact()}, terms, divisor);
  if (needs_codec) {
    const SharedBytes sum = std::exchange(
        data, buffer(tensor::max_data_bytes(message.description, compression).value()));
    data->resize(
        tensor::max_data_bytes({.shape = message.description.shape, .dtype = dtype}, compression)
            .value());
    tensor::compress_into(*data, {dtype, *sum}, message.description.shape, compression);
  }
  message.data = *data;
  return data;
}

OwnedFloats Workspace::decode(const PartMessage& message, SharedBytes bytes) {
  const auto& [code, group_id, weight, description, compression, data] = message;
  if (const auto floats = tensor::plain_elements(description, compression, data)) {
    return {*floats, std::move(bytes)};
  }
  const auto size = static_cast<std::size_t>(description.shape.front());
  const SharedBytes decoded = buffer(size * sizeof(float));
  tensor::decompress_into({DType::float32, *decoded}, description, compression, data);
  return {{DType::float32, *decoded}, decoded};
}

MutableFloats Workspace::elements(Tensor& tensor, const Part& part) {
  const std::size_t width = element_size(tensor.dtype());
  return {tensor.dtype(), tensor.mutable_bytes().subspan(part.first * width, part.size * width)};
}

PartMessage message_for(const Part& part, Code code, DType dtype, Compression compression) {
  return {.code = code,
          .description = {.shape = {static_cast<std::int64_t>(part.size)}, .dtype = dtype},
          .compression = compression};
}

}  // namespace hivekad::averaging
