// Stream and ItemStream, which give a BlockingStream its forms of message.

#include <utility>

#include <hivekad/stream.hpp>

#include "core/errors.hpp"
#include "node/rpc/blocking_stream.hpp"

namespace hivekad {

Stream& Stream::operator=(Stream&& other) noexcept {
  const Stream old(std::exchange(impl_, std::exchange(other.impl_, nullptr)));
  return *this;
}

const PeerId& Stream::peer() const {
  return impl_->peer();
}

Result<> Stream::write(std::string_view bytes, const CallOptions& options) {
  impl_->has_raw_bytes = true;
  return impl_->write({bytes}, options.timeout);
}

Result<std::string> Stream::read(std::size_t max_bytes, const CallOptions& options) {
  impl_->has_raw_bytes = true;
  return impl_->read_some(max_bytes, options.timeout);
}

Result<> Stream::send_bytes(std::string_view message, const CallOptions& options) {
  impl_->has_messages = true;
  return impl_->write({net::big_endian(message.size()), message}, options.timeout);
}

Result<std::string> Stream::receive_bytes(const ReceiveOptions& options) {
  impl_->has_messages = true;
  return impl_->read_message(options);
}

Result<> Stream::send(const Value& value, const CallOptions& options) {
  return send_bytes(value.to_msgpack(), options);
}

Result<Value> Stream::receive(const ReceiveOptions& options) {
  const auto message = receive_bytes(options);
  return message ? Value::from_msgpack(*message) : message.error();
}

Result<> Stream::send_frames(const std::vector<FrameView>& frames, const CallOptions& options) {
  if (frames.size() > net::kMaxFrames) {
    return fail(ErrorCode::refused, "{} frames are over the limit of {}", frames.size(),
                net::kMaxFrames);
  }
  impl_->has_messages = true;
  std::vector<net::FrameHead> heads;
  std::vector<std::string_view> parts(1);
  for (const auto& [bytes, device] : frames) {
    heads.push_back({bytes.size(), device});
    parts.push_back(bytes);
  }
  const std::string head = net::encode_frame_heads(heads);
  parts[0] = head;
  return impl_->write(std::move(parts), options.timeout);
}

Result<std::vector<Frame>> Stream::receive_frames(const FrameOptions& options) {
  impl_->has_messages = true;
  return impl_->read_frames(options);
}

void Stream::close() {
  if (impl_) impl_->close();
}

Result<> ItemStream::send(std::string_view item, const CallOptions& options) {
  return impl_->write({net::item_head(item.size()), item}, options.timeout);
}

Result<> ItemStream::finish(const CallOptions& options) {
  if (side_ == Side::handler) return {};
  auto sent = impl_->write({net::encode_error_item("")}, options.timeout);
  // A handler may be done before it has heard this, and its output is still there to be read.
  return sent || sent.error().code == ErrorCode::closed ? Result<>() : std::move(sent);
}

Result<std::optional<std::string>> ItemStream::receive(const ReceiveOptions& options) {
  if (has_ended_) return std::nullopt;
  auto item = impl_->read_item(options);
  if (item) return std::move(*item);
  // A handler ends its output by closing, and a caller its input by an empty error.
  const Error& error = item.error();
  has_ended_ = side_ == Side::caller
                   ? error.code == ErrorCode::closed && !impl_->is_closed_here
                   : error.code == ErrorCode::handler_failed && error.message.empty();
  if (has_ended_) return std::nullopt;
  return error;
}

}  // namespace hivekad
