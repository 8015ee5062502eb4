#include "tensor/quantization.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "tensor/arithmetic.hpp"
#include "tensor/simd.hpp"

namespace hivekad::tensor {
namespace {

constexpr double kUniformRangeInDeviations = 6;
/// Quantiles come from a sample of this size, which puts 32 numbers in each bucket.
constexpr std::size_t kSampleSize = 32 * kMaxCodes;

/// The upper bound of each bucket but the last, in rising order.
using Borders = std::array<float, kMaxCodes - 1>;

/// It keeps separate sums, because a compiler may not reorder one sum to vectorise it.
template <class Map>
double sum_of(std::span<const float> numbers, Map map) {
  return vectorised([=] {
    std::array<double, 16> sums{};
    std::size_t i = 0;
    for (; i + sums.size() <= numbers.size(); i += sums.size()) {
      for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += map(numbers[i + lane]);
    }
    for (; i < numbers.size(); ++i) sums[0] += map(numbers[i]);
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  });
}

/// A binary search without branches, a level at a time for many numbers, so that they overlap.
void find_buckets(std::span<const float> numbers, float factor, const Borders& borders,
                  std::uint8_t* codes) {
  vectorised([=, bounds = borders.data()] {
    constexpr std::size_t kAtOnce = 256;
    for (std::size_t first = 0; first < numbers.size(); first += kAtOnce) {
      const std::size_t count = std::min(kAtOnce, numbers.size() - first);
      std::array<std::int32_t, kAtOnce> buckets{};
      for (std::int32_t step = kMaxCodes / 2; step > 0; step /= 2) {
        for (std::size_t i = 0; i < count; ++i) {
          buckets[i] += numbers[first + i] * factor > bounds[buckets[i] + step - 1] ? step : 0;
        }
      }
      for (std::size_t i = 0; i < count; ++i) {
        codes[first + i] = static_cast<std::uint8_t>(buckets[i]);
      }
    }
  });
}

Codebook bucket_means(std::span<const float> numbers, const std::uint8_t* codes) {
  std::array<double, kMaxCodes> sums{};
  std::array<std::size_t, kMaxCodes> counts{};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    sums[codes[i]] += numbers[i];
    ++counts[codes[i]];
  }
  Codebook means{};
  for (std::size_t code = 0; code < kMaxCodes; ++code) {
    if (counts[code] == 0) continue;
    means[code] = static_cast<float>(sums[code] / static_cast<double>(counts[code]));
  }
  return means;
}

std::vector<float> sorted_sample(std::span<const float> numbers) {
  // Steps of the golden ratio fall evenly on the columns of a matrix of any width.
  constexpr std::uint64_t kGoldenStep = 0x9e3779b97f4a7c15;
  const std::size_t size = std::min(numbers.size(), kSampleSize);
  const std::size_t stride = size == 0 ? 1 : numbers.size() / size;
  std::vector<float> sample;
  sample.reserve(size);
  for (std::size_t i = 0; i < size; ++i) {
    const float number = numbers[i * numbers.size() / size + (i * kGoldenStep >> 32) % stride];
    if (!std::isnan(number)) sample.push_back(number);
  }
  std::ranges::sort(sample);
  return sample;
}

/// Dettmers's dynamic codes for [-1, 1]: of seven decades, each has twice as many as the one below.
Codebook dynamic_codebook() {
  constexpr int kDecades = 7;
  Codebook codebook{0, 1};
  std::size_t filled = 2;
  for (int decade = 0; decade < kDecades; ++decade) {
    const int count = 1 << decade;
    for (int i = 0; i < count; ++i) {
      const double code = std::pow(10, decade + 1 - kDecades) * (0.1 + 0.9 * (i + 0.5) / count);
      codebook[filled++] = static_cast<float>(code);
      codebook[filled++] = static_cast<float>(-code);
    }
  }
  std::ranges::sort(codebook);
  return codebook;
}

/// Magnitudes order as their bits do, with NaN last, and integers are easier to vectorise.
float largest_magnitude(std::span<const float> numbers) {
  return std::bit_cast<float>(vectorised([=] {
    std::int32_t largest = 0;
    for (const float number : numbers) {
      largest = std::max(largest, std::bit_cast<std::int32_t>(number) & 0x7fffffff);
    }
    return largest;
  }));
}

}  // namespace

Moments moments_of(std::span<const float> numbers) {
  const double sum = sum_of(numbers, [](float number) { return double{number}; });
  const auto mean = static_cast<float>(sum / static_cast<double>(numbers.size()));
  const auto square = [mean](float number) { return double{number - mean} * (number - mean); };
  return {mean, sum_of(numbers, square)};
}

Codebook quantize_uniformly(std::span<const float> numbers, std::uint8_t* codes) {
  const Moments moments = moments_of(numbers);
  const double deviation = std::sqrt(moments.squares / (static_cast<double>(numbers.size()) - 1));
  const auto factor = static_cast<float>(kMaxCodes / (kUniformRangeInDeviations * deviation));
  vectorised([=, mean = moments.mean] {
    constexpr float kMiddle = kMaxCodes / 2.0F + 0.5F;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      // In this order of arguments, a NaN goes to bucket 0. Equal numbers give one, as 0 * inf.
      const float bucket = std::max(0.0F, (numbers[i] - mean) * factor + kMiddle);
      codes[i] = static_cast<std::uint8_t>(std::min(bucket, float{kMaxCodes - 1}));
    }
  });
  return bucket_means(numbers, codes);
}

Codebook quantize_by_quantiles(std::span<const float> numbers, std::uint8_t* codes) {
  const std::vector<float> sample = sorted_sample(numbers);
  Borders borders{};
  for (std::size_t i = 0; i < borders.size() && !sample.empty(); ++i) {
    borders[i] = sample[((i + 1) * sample.size() - 1) / kMaxCodes];
  }
  find_buckets(numbers, 1, borders, codes);
  return bucket_means(numbers, codes);
}

Codebook quantize_blockwise(std::span<const float> numbers, std::uint8_t* codes, char* scales) {
  static const Codebook codebook = dynamic_codebook();
  Borders borders{};
  for (std::size_t i = 0; i < borders.size(); ++i) borders[i] = (codebook[i] + codebook[i + 1]) / 2;
  for (std::size_t first = 0; first < numbers.size(); first += kScaledBlock) {
    const auto block = numbers.subspan(first, std::min(kScaledBlock, numbers.size() - first));
    const float scale = std::max(largest_magnitude(block), std::numeric_limits<float>::min());
    store(scales, first / kScaledBlock, scale);
    find_buckets(block, 1 / scale, borders, codes + first);
  }
  return codebook;
}

}  // namespace hivekad::tensor
