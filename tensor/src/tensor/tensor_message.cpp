#include <algorithm>
#include <limits>
#include <utility>

#include <hivekad/tensor_message.hpp>

#include "tensor/compression.hpp"
#include "tensor/dtype.hpp"
#include "tensor/input_file.hpp"
#include "tensor/message_fields.hpp"

namespace hivekad {
namespace {

using tensor::bad_input;
using tensor::Message;

Result<Tensor> tensor_of(const Message& message) {
  const auto description = describe(message);
  if (!description) return description.error();
  auto tensor = tensor::decompress(*description, Compression{message.compression}, message.data);
  if (tensor)
    tensor->set_requires_grad(message.requires_grad && can_require_grad(description->dtype));
  return tensor;
}

Result<Message> message_of(const Tensor& tensor, const EncodeOptions& options,
                           std::string& buffer) {
  if (auto fits = tensor::check_axes(tensor.shape()); !fits) return fits.error();
  const auto data = tensor::compress(tensor, options, buffer);
  if (!data) return data.error();
  return Message{*data, tensor.shape(), tensor.requires_grad(), to_string(tensor.dtype()),
                 static_cast<std::int32_t>(options.compression)};
}

/// What would be the caller's mistake is the sender's here.
Error blame_sender(const Error& error) {
  if (error.code != ErrorCode::invalid_argument) return error;
  return Error{ErrorCode::malformed, error.message}.within("bad tensor message");
}

/// Protobuf's bound on a message, less room for the other fields.
Result<> check_length(std::size_t data_bytes) {
  if (data_bytes <= std::numeric_limits<std::int32_t>::max() - 1024) return {};
  return bad_input("{} bytes are too many for one message; send them in chunks", data_bytes);
}

}  // namespace

Result<std::string> encode_tensor(const Tensor& tensor, const EncodeOptions& options) {
  std::string buffer;
  const auto message = message_of(tensor, options, buffer);
  if (!message) return message.error();
  if (auto fits = check_length(message->data.size()); !fits) return fits.error();
  return write(*message);
}

Result<Tensor> decode_tensor(std::string_view message) {
  const auto fields = tensor::parse_message(message);
  if (!fields) return blame_sender(fields.error());
  if (fields->chunks > 1) {
    return blame_sender(bad_input("it is only the first of {} chunks", fields->chunks));
  }
  auto tensor = tensor_of(*fields);
  if (!tensor) return blame_sender(tensor.error());
  return tensor;
}

Result<> split_tensor(const Tensor& tensor,
                      const std::function<Result<>(std::string_view message)>& send,
                      const EncodeOptions& options) {
  if (options.chunk_bytes == 0) return bad_input("chunk_bytes must be above zero");
  std::string buffer;
  auto first = message_of(tensor, options, buffer);
  if (!first) return first.error();
  const std::string_view data = first->data;
  const std::size_t step = std::min(options.chunk_bytes, data.size());
  const std::size_t chunks = data.empty() ? 0 : (data.size() + step - 1) / step;
  if (auto fits = check_length(step); !fits) return fits;
  if (!std::in_range<std::int32_t>(chunks)) return bad_input("{} chunks are too many", chunks);

  first->data = data.substr(0, step);
  first->chunks = static_cast<std::int32_t>(chunks);
  Result<> sent = send(write(*first));
  for (std::size_t i = 1; sent && i < chunks; ++i)
    sent = send(write(Message{data.substr(i * step, step)}));
  return sent;
}

Result<std::optional<Tensor>> TensorCombiner::add(std::string_view message) {
  const Result<> taken = chunks_left_ == 0 ? begin(message) : append(message);
  if (taken && chunks_left_ > 0) return std::nullopt;
  chunks_left_ = 0;
  const std::string data = std::exchange(data_, {});
  if (!taken) return blame_sender(taken.error());

  Message whole = tensor::parse_message(header_).value();
  whole.data = data;
  auto tensor = tensor_of(whole);
  if (!tensor) return blame_sender(tensor.error());
  return std::move(*tensor);
}

Result<> TensorCombiner::finish() const {
  if (chunks_left_ == 0) return {};
  return fail(ErrorCode::malformed, "the stream ended within a tensor; chunks missing: {}",
              chunks_left_);
}

Result<> TensorCombiner::begin(std::string_view message) {
  auto first = tensor::parse_message(message);
  if (!first) return first.error();
  const auto description = describe(*first);
  if (!description) return description.error();
  const auto longest = tensor::max_data_bytes(*description, Compression{first->compression});
  if (!longest) return longest.error();
  // Data can be longer than the elements: twice for bfloat16, and any number of times for the
  // means of empty rows.
  const std::uint64_t size = tensor::byte_size(*description).value();
  if (size > max_bytes_ || (size == 0 && *longest > std::max<std::uint64_t>(max_bytes_, 2048))) {
    return fail(ErrorCode::refused, "{} is over the limit of {} bytes",
                tensor::type_text(*description), max_bytes_);
  }
  max_data_bytes_ = *longest;
  // An empty tensor, and one that was never split, say that they have no chunks.
  chunks_left_ = static_cast<std::uint64_t>(std::max(first->chunks, 1));
  const std::string_view data = std::exchange(first->data, {});
  header_ = write(*first);
  return take(data);
}

Result<> TensorCombiner::append(std::string_view message) {
  const auto chunk = tensor::parse_message(message);
  if (!chunk) return chunk.error();
  if (!chunk->dtype.empty()) return bad_input("a new tensor begins before the last is whole");
  if (chunk->data.empty()) return bad_input("a chunk is empty");
  return take(chunk->data);
}

Result<> TensorCombiner::take(std::string_view data) {
  if (data.size() > max_data_bytes_ - data_.size()) {
    return bad_input("its chunks have more than the {} bytes that its shape allows",
                     max_data_bytes_);
  }
  data_ += data;
  --chunks_left_;
  return {};
}

}  // namespace hivekad
