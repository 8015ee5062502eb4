#include "tensor/compression.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

#include "tensor/dtype.hpp"
#include "tensor/floats.hpp"
#include "tensor/input_file.hpp"

namespace hivekad::tensor {
namespace {

/// Elements that share a scale in blockwise compression.
constexpr std::size_t kBlock = 4096;
/// An element is one byte, so it can name no more codes.
constexpr std::size_t kMaxCodes = 256;
constexpr std::size_t kCountBytes = sizeof(std::int64_t);
/// More than any machine holds. Sums and small multiples of such counts cannot overflow.
constexpr std::uint64_t kMaxCount = std::uint64_t{1} << 56;

/// Data in a message is not aligned.
template <class T>
double load(std::string_view bytes, std::size_t index) {
  T number;
  std::memcpy(&number, bytes.data() + index * sizeof(T), sizeof(T));
  return static_cast<double>(number);
}

template <class T>
void store(char* bytes, std::size_t index, double value) {
  const auto number = static_cast<T>(value);
  std::memcpy(bytes + index * sizeof(T), &number, sizeof(T));
}

void store_clamped(char* bytes, std::size_t index, double value) {
  store<Half>(bytes, index, std::clamp<double>(value, -Half::kMax, Half::kMax));
}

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
        blocks((elements + kBlock - 1) / kBlock) {}

  std::uint64_t elements;
  /// Of the last axis.
  std::uint64_t rows;
  std::uint64_t blocks;
};

/// The arithmetic is in float32, as a stock peer's is.
template <class T>
void normalize_rows(const Tensor& tensor, char* out) {
  const Counts counts(tensor.shape());
  const auto width = static_cast<std::size_t>(tensor.shape().back());
  const auto element = [&](std::size_t i) { return float(load<T>(tensor.bytes(), i)); };
  char* statistics = out + counts.elements * sizeof(Half);
  for (std::size_t row = 0; row < counts.rows; ++row) {
    const std::size_t first = row * width;
    double sum = 0;
    for (std::size_t i = first; i < first + width; ++i) sum += element(i);
    const auto mean = static_cast<float>(sum / static_cast<double>(width));
    double squares = 0;
    for (std::size_t i = first; i < first + width; ++i) squares += std::pow(element(i) - mean, 2);
    const float deviation = std::max(float(std::sqrt(squares / static_cast<double>(width))),
                                     std::numeric_limits<float>::epsilon());
    for (std::size_t i = first; i < first + width; ++i) {
      store_clamped(out, i, (element(i) - mean) / deviation);
    }
    store<float>(statistics, row, mean);
    store<float>(statistics, counts.rows + row, deviation);
  }
}

/// A tensor of plain floats, whose elements are `element(T{}, index)` for their type T.
template <class Element>
Result<Tensor> generate(const TensorDescription& description, Element element) {
  auto tensor = Tensor::zeros(description.shape, description.dtype);
  if (!tensor) return tensor;
  with_float_type(description.dtype, [&]<class T>(T type) {
    char* out = tensor->mutable_bytes().data();
    for (std::size_t i = 0, end = tensor->size(); i < end; ++i) store<T>(out, i, element(type, i));
  });
  return tensor;
}

Result<Tensor> restore_rows(const TensorDescription& description, std::string_view data) {
  const Counts counts(description.shape);
  const auto width = static_cast<std::size_t>(description.shape.back());
  const std::string_view statistics = data.substr(counts.elements * sizeof(Half));
  return generate(description, [&]<class T>(T, std::size_t i) {
    // A stock peer rounds the product to the tensor's type before it adds.
    const T scaled(load<Half>(data, i) * load<float>(statistics, counts.rows + i / width));
    return static_cast<double>(scaled) + load<float>(statistics, i / width);
  });
}

Result<Tensor> look_up_codes(const TensorDescription& description, bool has_scales,
                             std::string_view data) {
  const Counts counts(description.shape);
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
  const std::string_view scales = data.substr(head);
  const std::string_view codebook = scales.substr(scale_count * sizeof(float));
  const std::string_view codes = codebook.substr(code_count * sizeof(float));
  if (std::ranges::any_of(codes, [&](unsigned char code) { return code >= code_count; })) {
    return bad_input("an element is past the end of its codebook of {}", code_count);
  }
  return generate(description, [&](auto, std::size_t i) -> double {
    const double code = load<float>(codebook, static_cast<unsigned char>(codes[i]));
    return has_scales ? static_cast<float>(code * load<float>(scales, i / kBlock)) : code;
  });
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

Result<std::string_view> compress(const Tensor& tensor, const EncodeOptions& options,
                                  std::string& buffer) {
  const Compression compression = options.compression;
  const auto size = max_data_bytes(tensor.description(), compression);
  if (!size) return size.error();
  const bool is_bfloat = tensor.dtype() == DType::bfloat16;
  if (compression == Compression::none && !(is_bfloat && options.widen_bfloat16)) {
    return tensor.bytes();
  }
  if (compression > Compression::float16) {
    return bad_input("the 8-bit compressions can be decoded, but not encoded");
  }
  if (compression != Compression::none && is_bfloat) {
    return bad_input("stock peers cannot decode compressed bfloat16; turn off widen_bfloat16");
  }
  buffer.resize(*size);
  with_float_type(tensor.dtype(), [&]<class T>(T) {
    if (compression == Compression::meanstd_16bit) return normalize_rows<T>(tensor, buffer.data());
    const auto put = compression == Compression::none ? store<float> : store_clamped;
    for (std::size_t i = 0, end = tensor.size(); i < end; ++i) {
      put(buffer.data(), i, load<T>(tensor.bytes(), i));
    }
  });
  return std::string_view(buffer);
}

Result<Tensor> decompress(const TensorDescription& description, Compression compression,
                          std::string_view data) {
  const auto longest = max_data_bytes(description, compression);
  if (!longest) return longest.error();
  if (compression > Compression::float16) {
    return look_up_codes(description, compression == Compression::blockwise_8bit, data);
  }
  const bool is_widened = compression == Compression::none &&
                          description.dtype == DType::bfloat16 && data.size() == *longest;
  if (is_widened) {
    return generate(description, [&](auto, std::size_t i) { return load<float>(data, i); });
  }
  if (compression == Compression::none) return copy_elements(description, data);
  if (data.size() != *longest) {
    return bad_input("compressed, {} takes {} bytes, and {} were given", type_text(description),
                     *longest, data.size());
  }
  if (compression == Compression::meanstd_16bit) return restore_rows(description, data);
  return generate(description, [&](auto, std::size_t i) { return load<Half>(data, i); });
}

}  // namespace hivekad::tensor
