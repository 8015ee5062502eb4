#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <hivekad/result.hpp>
#include <hivekad/schema.hpp>

namespace hivekad {

/// Returns the dtype of T. Floats of 16 bits or fewer have no C++ type: use Tensor::bytes().
template <class T>
consteval DType dtype_of() {
  if (std::is_same_v<T, bool>) return DType::boolean;
  if (std::is_same_v<T, std::uint8_t>) return DType::uint8;
  if (std::is_same_v<T, std::uint16_t>) return DType::uint16;
  if (std::is_same_v<T, std::uint32_t>) return DType::uint32;
  if (std::is_same_v<T, std::uint64_t>) return DType::uint64;
  if (std::is_same_v<T, std::int8_t>) return DType::int8;
  if (std::is_same_v<T, std::int16_t>) return DType::int16;
  if (std::is_same_v<T, std::int32_t>) return DType::int32;
  if (std::is_same_v<T, std::int64_t>) return DType::int64;
  if (std::is_same_v<T, float>) return DType::float32;
  if (std::is_same_v<T, double>) return DType::float64;
  if (std::is_same_v<T, std::complex<float>>) return DType::complex64;
  if (std::is_same_v<T, std::complex<double>>) return DType::complex128;
  throw std::logic_error("no dtype has elements of this type");
}

/// A contiguous, row-major tensor in host memory. As in torch, a copy of a Tensor shares its
/// elements, and clone() does not. Bad arguments fail with `invalid_argument`.
class Tensor {
 public:
  /// Empty for a scalar.
  using Shape = std::vector<std::int64_t>;

  /// Fails with `local_failure` if the memory cannot be allocated.
  static Result<Tensor> zeros(Shape shape, DType dtype);
  static Result<Tensor> copy_of(Shape shape, DType dtype, std::string_view bytes);
  /// Copies the elements, as in `Tensor::of<float>({2, 2}, {1, 2, 3, 4})`.
  template <class T>
  static Result<Tensor> of(Shape shape, const std::vector<T>& elements) {
    return copy_of(std::move(shape), dtype_of<T>(),
                   {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T)});
  }

  /// Uses the caller's bytes without copying. They must be aligned for the dtype, and outlive the
  /// tensor and its copies. `owner` can ensure that: it is held until the last copy is destroyed.
  static Result<Tensor> borrow(Shape shape, DType dtype, std::span<char> bytes,
                               std::shared_ptr<void> owner = {});

  Result<Tensor> clone() const;

  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  /// The number of elements.
  std::size_t size() const;
  /// Returns what schema_hash() needs to know about this tensor.
  TensorDescription description() const;

  /// No gradients are computed. The flag only travels in messages and counts in a schema hash.
  bool requires_grad() const { return requires_grad_; }
  void set_requires_grad(bool flag) { requires_grad_ = flag; }

  /// The index of the device, such as a GPU, that the elements belong on. It is only a tag, which
  /// travels with Stream::send_tensors: the elements themselves are in host memory.
  std::optional<std::uint32_t> device_index() const { return device_index_; }
  void set_device_index(std::optional<std::uint32_t> index) { device_index_ = index; }

  std::string_view bytes() const { return {bytes_.data(), bytes_.size()}; }
  std::span<char> mutable_bytes() { return bytes_; }

  /// Returns the elements. Throws Exception unless their type is T.
  template <class T>
  std::span<T> as() {
    require(dtype_of<T>());
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  template <class T>
  std::span<const T> as() const {
    require(dtype_of<T>());
    return {reinterpret_cast<const T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

 private:
  Tensor() = default;
  void require(DType dtype) const;

  Shape shape_;
  DType dtype_ = DType::float32;
  bool requires_grad_ = false;
  std::optional<std::uint32_t> device_index_;
  std::span<char> bytes_;
  std::shared_ptr<void> owner_;
};

}  // namespace hivekad
