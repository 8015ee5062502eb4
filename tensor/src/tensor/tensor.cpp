#include <algorithm>
#include <bit>
#include <cstdlib>

#include <hivekad/errors.hpp>
#include <hivekad/tensor.hpp>

#include "core/huge_pages.hpp"
#include "tensor/dtype.hpp"

namespace hivekad {
namespace {

static_assert(std::endian::native == std::endian::little,
              "messages and model files hold elements as they are in memory");

Result<std::uint64_t> size_in_memory(const Tensor::Shape& shape, DType dtype) {
  if (tensor::is_sub_byte(dtype)) {
    return fail(ErrorCode::invalid_argument,
                "a tensor in memory cannot hold {}, whose elements are smaller than a byte",
                to_string(dtype));
  }
  return tensor::byte_size({.shape = shape, .dtype = dtype});
}

Result<> check_size(const Tensor::Shape& shape, DType dtype, std::size_t size) {
  const auto needed = size_in_memory(shape, dtype);
  if (!needed) return needed.error();
  if (*needed == size) return {};
  return fail(ErrorCode::invalid_argument, "{} takes {} bytes, and {} were given",
              tensor::type_text({.shape = shape, .dtype = dtype}), *needed, size);
}

Result<Tensor> in_new_memory(Tensor::Shape shape, DType dtype, void* (*allocate)(std::size_t)) {
  const auto size = size_in_memory(shape, dtype);
  if (!size) return size.error();
  const std::shared_ptr<void> memory(allocate(std::max<std::size_t>(*size, 1)), std::free);
  if (!memory) return fail(ErrorCode::local_failure, "no memory for a tensor of {} bytes", *size);
  return Tensor::borrow(std::move(shape), dtype, {static_cast<char*>(memory.get()), *size}, memory);
}

}  // namespace

Result<Tensor> Tensor::zeros(Shape shape, DType dtype) {
  // calloc leaves fresh pages untouched, where new would write to each.
  return in_new_memory(std::move(shape), dtype,
                       [](std::size_t size) { return std::calloc(size, 1); });
}

Result<Tensor> Tensor::copy_of(Shape shape, DType dtype, std::string_view bytes) {
  if (auto fits = check_size(shape, dtype, bytes.size()); !fits) return fits.error();
  auto copy = in_new_memory(std::move(shape), dtype, std::malloc);
  if (!copy) return copy;
  prepare_to_fill(copy->bytes_);
  // Not ranges::copy, which GCC 12 turns into a loop over single bytes.
  bytes.copy(copy->bytes_.data(), bytes.size());
  return copy;
}

Result<Tensor> Tensor::borrow(Shape shape, DType dtype, std::span<char> bytes,
                              std::shared_ptr<void> owner) {
  if (auto fits = check_size(shape, dtype, bytes.size()); !fits) return fits.error();
  if (!is_aligned(bytes.data(), dtype)) {
    return fail(ErrorCode::invalid_argument, "the bytes are not aligned for {}; copy them instead",
                to_string(dtype));
  }
  Tensor borrower;
  borrower.shape_ = std::move(shape);
  borrower.dtype_ = dtype;
  borrower.bytes_ = bytes;
  borrower.owner_ = std::move(owner);
  return borrower;
}

Result<Tensor> Tensor::clone() const {
  auto copy = copy_of(shape_, dtype_, bytes());
  if (!copy) return copy;
  copy->requires_grad_ = requires_grad_;
  copy->device_index_ = device_index_;
  return copy;
}

std::size_t Tensor::size() const {
  return bytes_.size() / element_size(dtype_);
}

TensorDescription Tensor::description() const {
  return {.shape = shape_, .dtype = dtype_, .requires_grad = requires_grad_};
}

void Tensor::require(DType dtype) const {
  if (dtype == dtype_) return;
  throw Exception(fail(ErrorCode::invalid_argument, "the tensor holds {}, not {}",
                       to_string(dtype_), to_string(dtype)));
}

}  // namespace hivekad
