#include <algorithm>
#include <limits>
#include <utility>

#include <hivekad/tensor_message.hpp>

#include "core/huge_pages.hpp"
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

/// All but the data.
Message fields_of(const Tensor& tensor, const EncodeOptions& options) {
  return {{},
          tensor.shape(),
          tensor.requires_grad(),
          to_string(tensor.dtype()),
          static_cast<std::int32_t>(options.compression)};
}

Result<std::uint64_t> data_bytes_of(const Tensor& tensor, const EncodeOptions& options) {
  if (auto fits = tensor::check_axes(tensor.shape()); !fits) return fits.error();
  return tensor::data_bytes(tensor, options);
}

std::string string_to_fill(std::size_t size) {
  std::string bytes;
  bytes.reserve(size);
  prepare_to_fill({bytes.data(), size});
  bytes.resize(size);
  return bytes;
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

/// The bytes of a message before and after its data, which is then written in its place.
struct Envelope {
  static Result<Envelope> of(const Tensor& tensor, const EncodeOptions& options) {
    const auto data_bytes = data_bytes_of(tensor, options);
    if (!data_bytes) return data_bytes.error();
    if (auto fits = check_length(*data_bytes); !fits) return fits.error();
    return Envelope{tensor::begin_data(*data_bytes), *data_bytes,
                    write(fields_of(tensor, options))};
  }

  std::size_t size() const { return head.size() + data_bytes + tail.size(); }

  void fill(std::span<char> message, const Tensor& tensor, const EncodeOptions& options) const {
    std::ranges::copy(head, message.data());
    tensor::compress(message.subspan(head.size(), data_bytes), tensor, options);
    std::ranges::copy(tail, message.last(tail.size()).data());
  }

  std::string head;
  std::size_t data_bytes = 0;
  std::string tail;
};

}  // namespace

Result<std::string> encode_tensor(const Tensor& tensor, const EncodeOptions& options) {
  const auto envelope = Envelope::of(tensor, options);
  if (!envelope) return envelope.error();
  std::string message = string_to_fill(envelope->size());
  envelope->fill(message, tensor, options);
  return message;
}

Result<std::size_t> encoded_size(const Tensor& tensor, const EncodeOptions& options) {
  const auto envelope = Envelope::of(tensor, options);
  if (!envelope) return envelope.error();
  return envelope->size();
}

Result<> encode_tensor_into(std::span<char> message, const Tensor& tensor,
                            const EncodeOptions& options) {
  const auto envelope = Envelope::of(tensor, options);
  if (!envelope) return envelope.error();
  if (message.size() != envelope->size()) {
    return bad_input("the message takes {} bytes, and {} were given", envelope->size(),
                     message.size());
  }
  envelope->fill(message, tensor, options);
  return {};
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
  const auto data_bytes = data_bytes_of(tensor, options);
  if (!data_bytes) return data_bytes.error();
  std::string_view data = tensor.bytes();
  std::string compressed;
  if (!tensor::travels_as_it_is(tensor, options)) {
    compressed = string_to_fill(*data_bytes);
    tensor::compress(compressed, tensor, options);
    data = compressed;
  }
  const std::size_t step = std::min(options.chunk_bytes, data.size());
  const std::size_t chunks = data.empty() ? 0 : (data.size() + step - 1) / step;
  if (auto fits = check_length(step); !fits) return fits;
  if (!std::in_range<std::int32_t>(chunks)) return bad_input("{} chunks are too many", chunks);

  Message first = fields_of(tensor, options);
  first.data = data.substr(0, step);
  first.chunks = static_cast<std::int32_t>(chunks);
  Result<> sent = send(write(first));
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
