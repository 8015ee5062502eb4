#include "tensor/compression.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <vector>

#include "core/huge_pages.hpp"
#include "tensor/dtype.hpp"
#include "tensor/floats.hpp"
#include "tensor/input_file.hpp"
#include "tensor/quantization.hpp"
#include "tensor/simd.hpp"

namespace hivekad::tensor {
namespace {

constexpr std::size_t kCountBytes = sizeof(std::int64_t);
/// More than any machine holds. Sums and small multiples of such counts cannot overflow.
constexpr std::uint64_t kMaxCount = std::uint64_t{1} << 56;

/// Of the first `axes` axes, for a shape that byte_size() accepts.
std::uint64_t product(const Tensor::Shape& shape, std::size_t axes) {
  std::uint64_t count = 1;
  for (std::size_t axis = 0; axis < axes; ++axis) count *= static_cast<std::uint64_t>(shape[axis]);
  return count;
}

struct Counts {
  explicit Counts(const Tensor::Shape& shape)
      : elements(product(shape, shape.size())),
        rows(product(shape, std::max<std::size_t>(shape.size(), 1) - 1)),
        blocks((elements + kScaledBlock - 1) / kScaledBlock) {}

  std::uint64_t elements;
  /// Of the last axis.
  std::uint64_t rows;
  std::uint64_t blocks;
};

/// Elements of a row that are normalized at a time, on the stack.
constexpr std::size_t kRowPiece = 1024;

/// The arithmetic is in float32, as a stock peer's is.
void normalize_rows(std::span<const float> numbers, const Tensor::Shape& shape, char* out) {
  const Counts counts(shape);
  const auto width = static_cast<std::size_t>(shape.back());
  char* statistics = out + counts.elements * sizeof(Half);
  std::array<float, kRowPiece> piece{};
  for (std::size_t row = 0; row < counts.rows; ++row) {
    const Moments moments = moments_of(numbers.subspan(row * width, width));
    const float deviation = std::max(float(std::sqrt(moments.squares / static_cast<double>(width))),
                                     std::numeric_limits<float>::epsilon());
    for (std::size_t first = row * width, end = first + width; first < end; first += kRowPiece) {
      const std::size_t count = std::min(kRowPiece, end - first);
      vectorised([=, mean = moments.mean, from = &numbers[first], to = piece.data()] {
        for (std::size_t i = 0; i < count; ++i) to[i] = (from[i] - mean) / deviation;
      });
      convert({DType::float16, {out + first * sizeof(Half), count * sizeof(Half)}, true},
              floats_in({piece.data(), count}));
    }
    store(statistics, row, moments.mean);
    store(statistics, counts.rows + row, deviation);
  }
}

void restore_rows(const MutableFloats& out, const Tensor::Shape& shape, std::string_view data) {
  const Counts counts(shape);
  const auto width = static_cast<std::size_t>(shape.back());
  const char* statistics = data.data() + counts.elements * sizeof(Half);
  convert(out, {DType::float16, data.substr(0, counts.elements * sizeof(Half))});
  with_float_type(out.dtype, [&]<class T>(T) {
    for (std::size_t row = 0; row < counts.rows; ++row) {
      const auto mean = load<float>(statistics, row);
      const auto deviation = load<float>(statistics, counts.rows + row);
      vectorised([=, elements = out.bytes.data() + row * width * sizeof(T)] {
        for (std::size_t i = 0; i < width; ++i) {
          // A stock peer rounds the product to the tensor's type before it adds.
          const T scaled(static_cast<double>(load<T>(elements, i)) * deviation);
          store(elements, i, T(static_cast<double>(scaled) + mean));
        }
      });
    }
  });
}

void quantize(std::span<const float> numbers, const Tensor::Shape& shape, Compression compression,
              std::span<char> data) {
  const std::size_t codes_at = data.size() - numbers.size();
  auto* codes = reinterpret_cast<std::uint8_t*>(data.data() + codes_at);
  const bool has_scales = compression == Compression::blockwise_8bit;
  const auto unscaled =
      compression == Compression::uniform_8bit ? quantize_uniformly : quantize_by_quantiles;
  const Codebook codebook = has_scales ? quantize_blockwise(numbers, codes, &data[2 * kCountBytes])
                                       : unscaled(numbers, codes);
  if (has_scales) store(data.data(), 0, Counts(shape).blocks);
  store(data.data(), has_scales ? 1 : 0, std::uint64_t{kMaxCodes});
  store(&data[codes_at - sizeof(Codebook)], 0, codebook);
}

/// The sections of data with a codebook. Only blockwise compression has scales.
struct Quantized {
  std::string_view scales;
  std::string_view codebook;
  std::string_view codes;
};

Result<Quantized> sections_of(const Tensor::Shape& shape, Compression compression,
                              std::string_view data) {
  const Counts counts(shape);
  const bool has_scales = compression == Compression::blockwise_8bit;
  const std::size_t head = (has_scales ? 2 : 1) * kCountBytes;
  if (data.size() < head) return bad_input("its data ends before the length of its codebook");
  const std::uint64_t scale_count = has_scales ? little_endian(data.substr(0, kCountBytes)) : 0;
  const std::uint64_t code_count = little_endian(data.substr(head - kCountBytes, kCountBytes));
  if (has_scales && scale_count != counts.blocks) {
    return bad_input("it has {} scales for {} blocks", scale_count, counts.blocks);
  }
  if (code_count > kMaxCodes) {
    return bad_input("its codebook has {} codes, and the most is {}", code_count, kMaxCodes);
  }
  const std::uint64_t needed = head + (scale_count + code_count) * sizeof(float) + counts.elements;
  if (data.size() != needed) {
    return bad_input("its shape and codebook need {} bytes, and it has {}", needed, data.size());
  }
  const std::string_view scales = data.substr(head, scale_count * sizeof(float));
  const std::string_view codebook = data.substr(head + scales.size(), code_count * sizeof(float));
  const std::string_view codes = data.substr(head + scales.size() + codebook.size());
  const auto is_past_end = [&](unsigned char code) { return code >= code_count; };
  if (code_count < kMaxCodes && std::ranges::any_of(codes, is_past_end)) {
    return bad_input("an element is past the end of its codebook of {}", code_count);
  }
  return Quantized{scales, codebook, codes};
}

void look_up_codes(const MutableFloats& out, const Quantized& data) {
  const std::size_t width = element_size(out.dtype);
  const char* scales = data.scales.data();
  const char* codebook = data.codebook.data();
  std::array<float, kScaledBlock> block;
  for (std::size_t first = 0; first < data.codes.size(); first += kScaledBlock) {
    const std::string_view codes = data.codes.substr(first, kScaledBlock);
    const float scale = data.scales.empty() ? 1 : load<float>(scales, first / kScaledBlock);
    for (std::size_t i = 0; i < codes.size(); ++i) {
      block[i] = load<float>(codebook, static_cast<unsigned char>(codes[i])) * scale;
    }
    convert({out.dtype, out.bytes.subspan(first * width, codes.size() * width)},
            floats_in({block.data(), codes.size()}));
  }
}

Result<Tensor> copy_elements(const TensorDescription& description, std::string_view data) {
  auto tensor = Tensor::copy_of(description.shape, description.dtype, data);
  if (tensor && description.dtype == DType::boolean) {
    // Reading any other byte as a bool is undefined.
    for (char& byte : tensor->mutable_bytes()) byte = byte != 0 ? 1 : 0;
  }
  return tensor;
}

}  // namespace

Result<std::uint64_t> max_data_bytes(const TensorDescription& description,
                                     Compression compression) {
  const auto size = byte_size(description);
  if (!size) return size;
  const Counts counts(description.shape);
  if (counts.elements > kMaxCount || counts.rows > kMaxCount) {
    return bad_input("the shape is too large for any tensor");
  }
  if (compression != Compression::none && !is_plain_float(description.dtype)) {
    return bad_input("{} cannot be compressed", to_string(description.dtype));
  }
  switch (compression) {
    case Compression::none:
      return description.dtype == DType::bfloat16 ? 2 * *size : *size;
    case Compression::meanstd_16bit:
      if (description.shape.empty()) return bad_input("a scalar has no rows to take means of");
      return counts.elements * sizeof(Half) + 2 * counts.rows * sizeof(float);
    case Compression::float16:
      return counts.elements * sizeof(Half);
    case Compression::quantile_8bit:
    case Compression::uniform_8bit:
      return kCountBytes + kMaxCodes * sizeof(float) + counts.elements;
    case Compression::blockwise_8bit:
      return 2 * kCountBytes + (counts.blocks + kMaxCodes) * sizeof(float) + counts.elements;
  }
  return bad_input("unknown compression {}", static_cast<int>(compression));
}

void compress_into(std::span<char> data, const Floats& elements, const Tensor::Shape& shape,
                   Compression compression) {
  if (compression == Compression::float16) return convert({DType::float16, data, true}, elements);
  std::vector<float> converted;
  std::span<const float> numbers;
  if (elements.dtype == DType::float32 && is_aligned(elements.bytes.data(), DType::float32)) {
    numbers = {reinterpret_cast<const float*>(elements.bytes.data()), elements.size()};
  } else {
    converted.resize(elements.size());
    convert(floats_in(converted), elements);
    numbers = converted;
  }
  if (compression == Compression::meanstd_16bit) return normalize_rows(numbers, shape, data.data());
  quantize(numbers, shape, compression, data);
}

bool travels_as_it_is(const Tensor& tensor, const EncodeOptions& options) {
  return options.compression == Compression::none &&
         (tensor.dtype() != DType::bfloat16 || !options.widen_bfloat16);
}

Result<std::uint64_t> data_bytes(const Tensor& tensor, const EncodeOptions& options) {
  const Compression compression = options.compression;
  const auto size = max_data_bytes(tensor.description(), compression);
  if (!size) return size;
  if (travels_as_it_is(tensor, options)) return tensor.bytes().size();
  if (tensor.dtype() == DType::bfloat16 && compression != Compression::none &&
      compression <= Compression::float16) {
    return bad_input("stock peers cannot decode compressed bfloat16; turn off widen_bfloat16");
  }
  return size;
}

void compress(std::span<char> data, const Tensor& tensor, const EncodeOptions& options) {
  prepare_to_fill(data);
  const Floats elements{tensor.dtype(), tensor.bytes()};
  if (travels_as_it_is(tensor, options)) {
    tensor.bytes().copy(data.data(), data.size());
  } else if (options.compression == Compression::none) {
    convert({DType::float32, data}, elements);
  } else {
    compress_into(data, elements, tensor.shape(), options.compression);
  }
}

Result<> check_data(const TensorDescription& description, Compression compression,
                    std::string_view data) {
  const auto longest = max_data_bytes(description, compression);
  if (!longest) return longest.error();
  if (compression > Compression::float16) {
    const auto sections = sections_of(description.shape, compression, data);
    return sections ? Result<>() : sections.error();
  }
  if (data.size() == *longest) return {};
  if (compression != Compression::none) {
    return bad_input("compressed, {} takes {} bytes, and {} were given", type_text(description),
                     *longest, data.size());
  }
  const std::uint64_t plain = byte_size(description).value();
  if (data.size() == plain) return {};
  return bad_input("{} takes {} bytes, and {} were given", type_text(description), plain,
                   data.size());
}

std::optional<Floats> plain_elements(const TensorDescription& description, Compression compression,
                                     std::string_view data) {
  if (compression == Compression::float16) return Floats{DType::float16, data};
  if (compression != Compression::none) return std::nullopt;
  const bool is_widened = data.size() != byte_size(description).value();
  return Floats{is_widened ? DType::float32 : description.dtype, data};
}

void decompress_into(const MutableFloats& out, const TensorDescription& description,
                     Compression compression, std::string_view data) {
  if (const auto elements = plain_elements(description, compression, data)) {
    convert(out, *elements);
  } else if (compression == Compression::meanstd_16bit) {
    restore_rows(out, description.shape, data);
  } else {
    look_up_codes(out, sections_of(description.shape, compression, data).value());
  }
}

Result<Tensor> decompress(const TensorDescription& description, Compression compression,
                          std::string_view data) {
  if (const auto sound = check_data(description, compression, data); !sound) return sound.error();
  if (compression == Compression::none && data.size() == byte_size(description).value()) {
    return copy_elements(description, data);
  }
  auto tensor = Tensor::zeros(description.shape, description.dtype);
  if (!tensor) return tensor;
  prepare_to_fill(tensor->mutable_bytes());
  decompress_into({description.dtype, tensor->mutable_bytes()}, description, compression, data);
  return tensor;
}

}  // namespace hivekad::tensor
