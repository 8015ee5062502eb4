#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include <hivekad/schema.hpp>

// The floats of 16 bits, which C++20 lacks. Narrowing rounds to the nearest, and a tie to even.

namespace hivekad::tensor {

class Half {
 public:
  static constexpr float kMax = 65504;

  Half() = default;
  explicit Half(double number) {
    const float size = std::fabs(static_cast<float>(number));
    if (std::isnan(size)) {
      bits_ = 0x7e00;
    } else if (size >= 65520) {
      bits_ = 0x7c00;
    } else if (size < 0x1p-14F) {
      bits_ = static_cast<std::uint16_t>(std::lrint(size * 0x1p24F));
    } else {
      const std::uint32_t wide = std::bit_cast<std::uint32_t>(size) - kBiasGap;
      bits_ = static_cast<std::uint16_t>((wide + 0xfff + (wide >> 13 & 1)) >> 13);
    }
    if (std::signbit(number)) bits_ |= 0x8000;
  }

  explicit operator double() const {
    const std::uint32_t rest = bits_ & 0x7fffU;
    const float size =
        rest < 0x400 ? static_cast<float>(rest) * 0x1p-24F
                     : std::bit_cast<float>((rest << 13) + (rest < 0x7c00 ? 1 : 2) * kBiasGap);
    return bits_ == rest ? size : -size;
  }

 private:
  /// Between the exponents of the two formats. Twice that takes infinity to infinity.
  static constexpr std::uint32_t kBiasGap = (127 - 15) << 23;

  std::uint16_t bits_;
};

/// The upper half of a float.
class BFloat {
 public:
  BFloat() = default;
  explicit BFloat(double number) {
    const auto wide = std::bit_cast<std::uint32_t>(static_cast<float>(number));
    const std::uint32_t rounded = std::isnan(number) ? wide : wide + 0x7fff + (wide >> 16 & 1);
    bits_ = static_cast<std::uint16_t>(rounded >> 16);
  }

  explicit operator double() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16); }

 private:
  std::uint16_t bits_;
};

inline bool is_plain_float(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 || dtype == DType::float32 ||
         dtype == DType::float64;
}

/// Calls `use` with a value of the type that holds such a plain float.
template <class Use>
void with_float_type(DType dtype, Use use) {
  if (dtype == DType::float16) use(Half{});
  if (dtype == DType::bfloat16) use(BFloat{});
  if (dtype == DType::float32) use(float{});
  if (dtype == DType::float64) use(double{});
}

}  // namespace hivekad::tensor
