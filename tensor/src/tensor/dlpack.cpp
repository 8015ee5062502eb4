#include <array>
#include <cstring>

#include <dlpack/dlpack.h>

#include <hivekad/dlpack.hpp>

#include "tensor/dtype.hpp"
#include "tensor/input_file.hpp"

namespace hivekad {
namespace {

using tensor::bad_input;

/// DLPack's code for each DType that a Tensor can have, in that order. Those given as numbers came
/// after release 0.6.
constexpr auto kCodes = std::to_array<std::uint8_t>(
    {6,        kDLUInt,  kDLUInt,    kDLUInt,    kDLUInt,    kDLInt, kDLInt,   kDLInt,
     kDLInt,   10,       11,         12,         13,         14,     kDLFloat, kDLBfloat,
     kDLFloat, kDLFloat, kDLComplex, kDLComplex, kDLComplex, 17});
static_assert(kCodes.size() == static_cast<std::size_t>(DType::float4_e2m1fn_x2) + 1);

DLDataType type_of(DType dtype) {
  const std::uint8_t code = kCodes.at(static_cast<std::size_t>(dtype));
  if (dtype == DType::float4_e2m1fn_x2) return {.code = code, .bits = 4, .lanes = 2};
  return {.code = code, .bits = static_cast<std::uint8_t>(8 * element_size(dtype)), .lanes = 1};
}

Result<TensorDescription> describe_dlpack(const DLTensor& source) {
  // Read as a number, since newer releases have devices that are outside our enum.
  std::int32_t device = 0;
  std::memcpy(&device, &source.device.device_type, sizeof device);
  if (device != kDLCPU && device != kDLCUDAHost && device != kDLROCMHost) {
    return bad_input("the tensor is on a device (DLPack type {}); copy it to the host first",
                     device);
  }
  if (source.ndim < 0 || (source.ndim > 0 && source.shape == nullptr)) {
    return bad_input("the tensor has no shape");
  }
  const auto [code, bits, lanes] = source.dtype;
  for (std::size_t i = 0; i < kCodes.size(); ++i) {
    const DLDataType type = type_of(static_cast<DType>(i));
    if (type.code != code || type.bits != bits || type.lanes != lanes) continue;
    return TensorDescription{{source.shape, source.shape + source.ndim}, static_cast<DType>(i)};
  }
  return bad_input("unsupported DLPack dtype: code {}, {} bits, {} lanes", code, bits, lanes);
}

/// In elements. They can only wrap around for a tensor that has none.
std::vector<std::int64_t> row_major_strides(const Tensor::Shape& shape) {
  std::vector<std::int64_t> strides(shape.size());
  std::uint64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(shape[axis]);
  }
  return strides;
}

bool is_contiguous(const Tensor::Shape& shape, const std::int64_t* strides) {
  if (strides == nullptr) return true;
  const auto expected = row_major_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != expected[axis]) return false;
  }
  return true;
}

/// Strides may be negative or zero.
void gather(const char* first, const std::int64_t* strides, Tensor& into) {
  const Tensor::Shape& shape = into.shape();
  const std::size_t width = element_size(into.dtype());
  const std::span<char> out = into.mutable_bytes();
  std::vector<std::int64_t> index(shape.size());
  std::int64_t offset = 0;
  for (std::size_t at = 0; at < out.size(); at += width) {
    std::memcpy(&out[at], first + offset * static_cast<std::int64_t>(width), width);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

struct Exported {
  Tensor tensor;
  Tensor::Shape shape = tensor.shape();
  std::vector<std::int64_t> strides = row_major_strides(shape);
  DLManagedTensor managed{.dl_tensor = {.device = {kDLCPU, 0}}};
};

}  // namespace

Result<Tensor> from_dlpack(DLManagedTensor* managed) {
  if (managed == nullptr) return bad_input("the tensor is null");
  const std::shared_ptr<void> owner(managed, [](DLManagedTensor* it) {
    if (it->deleter != nullptr) it->deleter(it);
  });
  const DLTensor& source = managed->dl_tensor;
  const auto description = describe_dlpack(source);
  if (!description) return description.error();
  const auto size = tensor::byte_size(*description);
  if (!size) return size.error();
  const Tensor::Shape& shape = description->shape;
  const DType dtype = description->dtype;
  if (*size == 0) return Tensor::zeros(shape, dtype);
  if (source.data == nullptr) return bad_input("the tensor has no data");

  char* first = static_cast<char*>(source.data) + source.byte_offset;
  if (!is_contiguous(shape, source.strides)) {
    auto copy = Tensor::zeros(shape, dtype);
    if (copy) gather(first, source.strides, *copy);
    return copy;
  }
  if (!is_aligned(first, dtype)) return Tensor::copy_of(shape, dtype, {first, *size});
  return Tensor::borrow(shape, dtype, {first, *size}, owner);
}

DLManagedTensor* to_dlpack(Tensor tensor) {
  auto* exported = new Exported{std::move(tensor)};
  exported->managed = {
      .dl_tensor = {.data = exported->tensor.mutable_bytes().data(),
                    .device = {kDLCPU, 0},
                    .ndim = static_cast<int>(exported->shape.size()),
                    .dtype = type_of(exported->tensor.dtype()),
                    .shape = exported->shape.data(),
                    .strides = exported->strides.data(),
                    .byte_offset = 0},
      .manager_ctx = exported,
      .deleter = [](DLManagedTensor* it) { delete static_cast<Exported*>(it->manager_ctx); }};
  return &exported->managed;
}

}  // namespace hivekad
