#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string_view>

#include <hivekad/schema.hpp>

// Vectorised arithmetic on runs of float16, bfloat16, float32 or float64. The bytes need not be
// aligned, since those in a message are not.

namespace hivekad::tensor {

struct Floats {
  DType dtype;
  std::string_view bytes;

  std::size_t size() const { return bytes.size() / element_size(dtype); }
};

struct MutableFloats {
  DType dtype;
  std::span<char> bytes;
  /// For float16: a number that is too large becomes the largest finite one, and not infinity.
  bool saturates = false;

  std::size_t size() const { return Floats(*this).size(); }
  operator Floats() const { return {dtype, {bytes.data(), bytes.size()}}; }
};

inline MutableFloats floats_in(std::span<float> numbers) {
  return {DType::float32, {reinterpret_cast<char*>(numbers.data()), numbers.size_bytes()}};
}

struct Term {
  Floats values;
  double weight = 1;
};

/// Sets `out` to the weighted sum of the terms, over `divisor`. All must have the same size, and
/// `out` may be one of them. It computes in float64 if any of them has that type, and otherwise in
/// float32. A term of weight zero is not read, so it may hold NaN.
void combine(const MutableFloats& out, std::span<const Term> terms, double divisor = 1);

void convert(const MutableFloats& out, const Floats& in);

template <class T>
T load(const char* bytes, std::size_t index) {
  T number;
  std::memcpy(&number, bytes + index * sizeof(T), sizeof(T));
  return number;
}

template <class T>
void store(char* bytes, std::size_t index, T number) {
  std::memcpy(bytes + index * sizeof(T), &number, sizeof(T));
}

}  // namespace hivekad::tensor
