#include "tensor/message_fields.hpp"

#include <utility>

#include "core/protobuf.hpp"
#include "tensor/input_file.hpp"

namespace hivekad::tensor {
namespace {

enum Field : std::uint32_t { kData = 1, kShape, kRequiresGrad, kDType, kCompression, kChunks };

/// NumPy's bound, and so that of stock peers.
constexpr std::size_t kMaxAxes = 64;

}  // namespace

std::string write(const Message& message) {
  std::string bytes;
  bytes.reserve(message.data.size() + 5 * message.shape.size() + 64);
  protozero::pbf_writer writer(bytes);
  if (!message.data.empty()) add_bytes(writer, kData, message.data);
  writer.add_packed_int64(kShape, message.shape.begin(), message.shape.end());
  if (message.requires_grad) writer.add_bool(kRequiresGrad, true);
  if (!message.dtype.empty()) add_bytes(writer, kDType, message.dtype);
  if (message.compression != 0) writer.add_int32(kCompression, message.compression);
  if (message.chunks != 0) writer.add_int32(kChunks, message.chunks);
  return bytes;
}

std::string begin_data(std::size_t size) {
  std::string bytes;
  if (size != 0) begin_field(bytes, kData, size);
  return bytes;
}

std::string write_head(Message message) {
  const std::size_t data_bytes = std::exchange(message.data, {}).size();
  std::string bytes = write(message);
  begin_field(bytes, kData, data_bytes);
  return bytes;
}

Result<Message> parse_message(std::string_view bytes) try {
  Message message;
  const auto add_axis = [&](std::int64_t length) {
    if (message.shape.size() <= kMaxAxes) message.shape.push_back(length);
  };
  for (auto reader = reader_of(bytes); reader.next();) {
    if (is_bytes(reader, kData)) {
      message.data = take_bytes(reader);
    } else if (is_bytes(reader, kShape)) {
      for (const std::int64_t length : reader.get_packed_int64()) add_axis(length);
    } else if (is_varint(reader, kShape)) {
      add_axis(reader.get_int64());
    } else if (is_varint(reader, kRequiresGrad)) {
      message.requires_grad = reader.get_uint64() != 0;
    } else if (is_bytes(reader, kDType)) {
      message.dtype = take_bytes(reader);
    } else if (is_varint(reader, kCompression)) {
      message.compression = reader.get_int32();
    } else if (is_varint(reader, kChunks)) {
      message.chunks = reader.get_int32();
    } else {
      reader.skip();
    }
  }
  return message;
} catch (const protozero::exception&) {
  return bad_input("it is not protobuf, or is cut short");
}

Result<> check_axes(const Tensor::Shape& shape) {
  if (shape.size() > kMaxAxes) return bad_input("the shape has more than {} axes", kMaxAxes);
  for (const std::int64_t length : shape) {
    if (!std::in_range<std::uint32_t>(length)) {
      return bad_input("an axis of {} does not fit a message's 32 bits", length);
    }
  }
  return {};
}

Result<TensorDescription> describe(const Message& message) {
  if (message.dtype.empty()) return bad_input("it has no dtype");
  if (auto fits = check_axes(message.shape); !fits) return fits.error();
  const auto dtype = parse_dtype(message.dtype);
  if (!dtype) return dtype.error();
  return TensorDescription{.shape = message.shape, .dtype = *dtype};
}

void begin_field(std::string& out, std::uint32_t number, std::size_t size) {
  constexpr auto kType = static_cast<std::uint32_t>(protozero::pbf_wire_type::length_delimited);
  protozero::add_varint_to_buffer(&out, number << 3 | kType);
  protozero::add_varint_to_buffer(&out, size);
}

}  // namespace hivekad::tensor
