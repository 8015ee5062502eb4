#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

// The three ways in which hivemind turns each float into a byte. The codebook travels with the
// bytes, so a decoder does not depend on how either was chosen.

namespace hivekad::tensor {

/// An element is one byte, so it can name no more codes.
inline constexpr std::size_t kMaxCodes = 256;
/// Elements that share a scale in blockwise quantization.
inline constexpr std::size_t kScaledBlock = 4096;

using Codebook = std::array<float, kMaxCodes>;

struct Moments {
  float mean;
  /// The sum of the squared distances from the mean.
  double squares;
};
Moments moments_of(std::span<const float> numbers);

// Each of these writes a byte to `codes` for each number.

/// Buckets of equal width, over three deviations on each side of the mean.
Codebook quantize_uniformly(std::span<const float> numbers, std::uint8_t* codes);
/// Buckets that hold about equally many numbers.
Codebook quantize_by_quantiles(std::span<const float> numbers, std::uint8_t* codes);
/// Also writes each block's largest magnitude to `scales`, as float32.
Codebook quantize_blockwise(std::span<const float> numbers, std::uint8_t* codes, char* scales);

}  // namespace hivekad::tensor
