// The vectorised arithmetic, and the 8-bit encoders.

#include "tensor/arithmetic.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include <hivekad/tensor_message.hpp>

#include "tensor/floats.hpp"
#include "tensor/simd.hpp"

namespace hivekad::tensor {
namespace {

constexpr std::array kTypes{DType::float16, DType::bfloat16, DType::float32, DType::float64};
constexpr std::array kQuantizations{Compression::quantile_8bit, Compression::uniform_8bit,
                                    Compression::blockwise_8bit};

std::vector<float> noise(std::size_t size, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, 3);
  std::vector<float> numbers(size);
  for (float& number : numbers) number = normal(random);
  return numbers;
}

std::string as(DType dtype, std::vector<float> numbers, bool saturates = false) {
  std::string bytes(numbers.size() * element_size(dtype), '\0');
  convert({dtype, bytes, saturates}, floats_in(numbers));
  return bytes;
}

std::vector<float> widened(const Floats& floats) {
  std::vector<float> numbers(floats.size());
  convert(floats_in(numbers), floats);
  return numbers;
}

auto portably(const auto& work) {
  const bool was = has_avx2().exchange(false);
  auto result = work();
  has_avx2() = was;
  return result;
}

std::vector<float> after(Compression compression, const std::vector<float>& numbers) {
  const Tensor source = Tensor::of<float>({std::ssize(numbers)}, numbers).value();
  const Tensor copy = decode_tensor(encode_tensor(source, {compression}).value()).value();
  return widened({DType::float32, copy.bytes()});
}

TEST(Arithmetic, ConvertsEveryHalfAndEveryTieAlikeOnBothPaths) {
  std::vector<float> numbers;
  for (unsigned bits = 0; bits <= 0xffff; ++bits) {
    const auto half = static_cast<float>(double(std::bit_cast<Half>(std::uint16_t(bits))));
    if (!std::isnan(half)) numbers.push_back(half);
  }
  const std::string halves = as(DType::float16, numbers);
  EXPECT_EQ(widened({DType::float16, halves}), numbers);
  EXPECT_EQ(portably([&] { return widened({DType::float16, halves}); }), numbers);
  for (std::size_t i = 1, end = numbers.size(); i < end; ++i) {
    numbers.insert(numbers.end(), {(numbers[i - 1] + numbers[i]) / 2, numbers[i] * 1.0007F});
  }
  for (const bool saturates : {false, true}) {
    const auto narrow = [&] { return as(DType::float16, numbers, saturates); };
    EXPECT_TRUE(narrow() == portably(narrow));
  }
}

TEST(Arithmetic, SaturatesOnlyWhenAskedAndKeepsNaN) {
  for (const std::size_t size : {1, 8}) {
    const auto through = [&](float number, bool saturates) {
      return widened({DType::float16, as(DType::float16, std::vector(size, number), saturates)});
    };
    EXPECT_EQ(through(-1e9F, true)[0], -65504);
    EXPECT_EQ(through(1e9F, false)[0], INFINITY);
    EXPECT_TRUE(std::isnan(through(NAN, true)[0]));
  }
}

TEST(Arithmetic, CombinesAllTypesAtAnyAddressAlikeOnBothPaths) {
  constexpr std::size_t kSize = 2 * 1024 + 13;
  for (const DType in : kTypes) {
    for (const DType out : kTypes) {
      const std::string first = ' ' + as(in, noise(kSize, 1));
      const std::string second = as(DType::float32, noise(kSize, 2));
      const std::string ignored = as(in, std::vector<float>(kSize, NAN));
      const std::array<Term, 3> terms{{{{in, ignored}, 0},
                                       {{in, std::string_view(first).substr(1)}, 2},
                                       {{DType::float32, second}, -1}}};
      const auto sum = [&] {
        std::string bytes(1 + kSize * element_size(out), '\0');
        combine({out, std::span(bytes).subspan(1)}, terms, 3);
        return bytes.substr(1);
      };
      EXPECT_TRUE(sum() == portably(sum));
      const auto got = widened({out, sum()});
      const auto a = widened(terms[1].values);
      const auto b = widened(terms[2].values);
      for (std::size_t i = 0; i < kSize; ++i) {
        ASSERT_NEAR(got[i], (2 * a[i] - b[i]) / 3, element_size(out) == 2 ? 0.04 : 2e-6);
      }
    }
  }
}

TEST(Quantization, LosesLittleAndIsAlikeOnBothPaths) {
  const std::vector<float> numbers = noise(3 * 4096 + 77, 3);
  for (const Compression compression : kQuantizations) {
    const std::vector<float> got = after(compression, numbers);
    EXPECT_TRUE(got == portably([&] { return after(compression, numbers); }));
    double squares = 0;
    for (std::size_t i = 0; i < got.size(); ++i) squares += std::pow(got[i] - numbers[i], 2);
    // The numbers' own deviation is 3.
    EXPECT_LT(std::sqrt(squares / double(got.size())), 0.1) << int(compression);
  }
}

TEST(Quantization, TakesConstantsEmptinessAndNumbersThatAreNotFinite) {
  for (const Compression compression : kQuantizations) {
    for (const std::vector<float>& same : {{}, {7}, std::vector(50, 0.0F), std::vector(50, 2.5F)}) {
      EXPECT_EQ(after(compression, same), same) << int(compression);
    }
    std::vector<float> numbers = noise(100, 4);
    numbers[3] = NAN;
    numbers[5] = INFINITY;
    const std::vector<float> got = after(compression, numbers);
    EXPECT_FALSE(std::isfinite(got[3]) || std::isfinite(got[5])) << int(compression);
  }
}

}  // namespace
}  // namespace hivekad::tensor
