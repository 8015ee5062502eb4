#include "averaging/messages.hpp"

#include <hivekad/errors.hpp>

#include "averaging/partition.hpp"
#include "core/protobuf.hpp"
#include "tensor/compression.hpp"
#include "tensor/dtype.hpp"
#include "tensor/floats.hpp"
#include "tensor/message_fields.hpp"

namespace hivekad::averaging {
namespace {

enum Field : std::uint32_t { kCode = 1, kGroupId = 2, kTensor = 4, kWeight = 5 };

/// Room for a codebook of 1 KiB, and the other fields.
constexpr std::size_t kMaxOverheadBytes = 4096;

Error refusal(std::int32_t code) {
  constexpr std::int32_t kBadGroupId = 10;
  constexpr std::int32_t kCancelled = 16;
  if (code == kBadGroupId) return {ErrorCode::refused, "it is not in this round"};
  if (code == kCancelled) return {ErrorCode::refused, "it has cancelled the round"};
  return fail(ErrorCode::refused, "it refused, with hivemind's message code {}", code);
}

Result<> read_tensor(std::string_view bytes, std::size_t size, PartMessage& message) {
  const auto fields = tensor::parse_message(bytes);
  if (!fields) return fields.error();
  auto description = tensor::describe(*fields);
  if (!description) return description.error();
  if (description->shape != Tensor::Shape{static_cast<std::int64_t>(size)} ||
      !tensor::is_plain_float(description->dtype)) {
    return fail(ErrorCode::malformed, "it is {}, where {} floats were due",
                tensor::type_text(*description), size);
  }
  message.description = std::move(*description);
  message.compression = Compression{fields->compression};
  message.data = fields->data;
  return tensor::check_data(message.description, message.compression, message.data);
}

}  // namespace

std::size_t max_message_bytes(std::size_t size) {
  return size * sizeof(double) + kMaxOverheadBytes;
}

std::string write_head(const PartMessage& message) {
  const std::string tensor_head =
      tensor::write_head({.data = message.data,
                          .shape = message.description.shape,
                          .dtype = to_string(message.description.dtype),
                          .compression = static_cast<std::int32_t>(message.compression)});
  std::string head;
  protozero::pbf_writer writer(head);
  if (message.code != Code::next_part) {
    writer.add_enum(kCode, static_cast<std::int32_t>(message.code));
  }
  if (!message.group_id.empty()) add_bytes(writer, kGroupId, message.group_id);
  if (message.weight != 0) writer.add_double(kWeight, message.weight);
  tensor::begin_field(head, kTensor, tensor_head.size() + message.data.size());
  return head + tensor_head;
}

Result<PartMessage> parse_part(std::string_view bytes, std::size_t size) try {
  PartMessage message;
  std::string_view tensor;
  for (auto reader = reader_of(bytes); reader.next();) {
    if (is_varint(reader, kCode)) {
      message.code = Code{reader.get_enum()};
    } else if (is_bytes(reader, kGroupId)) {
      message.group_id = take_bytes(reader);
    } else if (is_bytes(reader, kTensor)) {
      tensor = take_bytes(reader);
    } else if (is_double(reader, kWeight)) {
      message.weight = reader.get_double();
    } else {
      reader.skip();
    }
  }
  const Code code = message.code;
  if (code != Code::next_part && code != Code::first_part && code != Code::reply) {
    return refusal(static_cast<std::int32_t>(code));
  }
  if (!is_weight(message.weight)) {
    return fail(ErrorCode::malformed, "it sent a weight of {}", message.weight);
  }
  if (const auto read = read_tensor(tensor, size, message); !read) {
    return fail(ErrorCode::malformed, "it sent a bad part: {}", read.error().message);
  }
  return message;
} catch (const protozero::exception&) {
  return Error{ErrorCode::malformed, "its message is not protobuf, or is cut short"};
}

}  // namespace hivekad::averaging
