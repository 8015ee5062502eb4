#pragma once

#include <array>
#include <cmath>
#include <random>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <hivekad/tensor_message.hpp>

#include "tensor/arithmetic.hpp"

namespace hivekad::test {

using Numbers = std::vector<double>;

inline constexpr std::array kFloatTypes{DType::float16, DType::bfloat16, DType::float32,
                                        DType::float64};
inline constexpr std::array kCompressions{Compression::none,         Compression::meanstd_16bit,
                                          Compression::float16,      Compression::quantile_8bit,
                                          Compression::uniform_8bit, Compression::blockwise_8bit};

inline tensor::MutableFloats floats_in(Numbers& numbers) {
  return {DType::float64,
          {reinterpret_cast<char*>(numbers.data()), numbers.size() * sizeof(double)}};
}

inline Tensor tensor_of(Numbers numbers, DType dtype = DType::float32) {
  Tensor made = Tensor::zeros({std::ssize(numbers)}, dtype).value();
  tensor::convert({dtype, made.mutable_bytes()}, floats_in(numbers));
  return made;
}

inline Numbers numbers_in(const Tensor& source) {
  Numbers numbers(source.size());
  tensor::convert(floats_in(numbers), {source.dtype(), source.bytes()});
  return numbers;
}

/// Uniform in [-1, 1].
inline Tensor noise(std::size_t size, std::uint64_t seed, DType dtype = DType::float32) {
  std::mt19937_64 random(seed);
  Numbers numbers(size);
  for (double& number : numbers) number = std::uniform_real_distribution(-1.0, 1.0)(random);
  return tensor_of(std::move(numbers), dtype);
}

inline Numbers mean_of(const std::vector<Tensor>& tensors, const Numbers& weights) {
  Numbers mean(tensors.front().size());
  double total = 0;
  for (std::size_t peer = 0; peer < tensors.size(); ++peer) {
    const Numbers numbers = numbers_in(tensors[peer]);
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += weights[peer] * numbers[i];
    total += weights[peer];
  }
  for (double& number : mean) number /= total;
  return mean;
}

/// How far a mean of noise() may be off.
inline double tolerance(DType dtype, Compression compression = Compression::none) {
  // The outermost buckets of quantiles are wide.
  if (compression == Compression::quantile_8bit) return 0.2;
  if (compression > Compression::quantile_8bit) return 0.08;
  if (dtype == DType::bfloat16) return 0.008;
  if (dtype == DType::float16 || compression != Compression::none) return 0.002;
  return dtype == DType::float32 ? 1e-6 : 1e-14;
}

inline testing::AssertionResult is_near(const Tensor& actual, const Numbers& expected,
                                        double margin) {
  const Numbers numbers = numbers_in(actual);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::fabs(numbers.at(i) - expected[i]) <= margin) continue;
    return testing::AssertionFailure()
           << "element " << i << " is " << numbers[i] << ", not " << expected[i];
  }
  return testing::AssertionSuccess();
}

}  // namespace hivekad::test
