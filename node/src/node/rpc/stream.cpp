// Stream and ItemStream, with the forms of message that are one piece each.

#include <utility>

#include <hivekad/stream.hpp>

#include "node/rpc/pending_call.hpp"
#include "node/rpc/stream_impl.hpp"

namespace hivekad {
namespace {

using node::Call;
using node::StreamImpl;
using Kind = StreamImpl::Kind;

Call<Result<>> sending(StreamImpl& stream, Kind kind, Payload payload, const CallOptions& options) {
  const std::size_t size = payload.bytes.size();
  std::string head = kind == Kind::item ? net::item_head(size) : "";
  if (kind == Kind::message) head = net::big_endian(size);
  return stream.sending({kind, std::move(head), {payload.bytes}, std::move(payload.owner)},
                        options);
}

/// T is a string, or an optional one.
template <class T = std::string>
Call<Result<T>> receiving(StreamImpl& stream, Kind kind, const ReceiveOptions& options) {
  return node::then(stream.receiving({kind, options.max_bytes}, {options.timeout, options.stop}),
                    [](Result<StreamImpl::Received> received) -> Result<T> {
                      if (!received) return received.error();
                      auto* bytes = std::get_if<std::string>(&*received);
                      return bytes != nullptr ? T(std::move(*bytes)) : T();
                    });
}

Result<Value> decoded(const Result<std::string>& message) {
  return message ? Value::from_msgpack(*message) : message.error();
}

Call<Result<>> finishing(StreamImpl& stream, const CallOptions& options) {
  const bool is_caller = stream.role == StreamImpl::Role::item_caller;
  return node::then(
      stream.sending({Kind::item, is_caller ? net::encode_error_item("") : ""}, options),
      // A handler may be done before it has heard this, and its output is still there to be read.
      [](const Result<>& sent) {
        return sent || sent.error().code == ErrorCode::closed ? Result<>() : sent;
      });
}

}  // namespace

Stream& Stream::operator=(Stream&& other) noexcept {
  const Stream old(std::exchange(impl_, std::exchange(other.impl_, nullptr)));
  return *this;
}

const PeerId& Stream::peer() const {
  return impl_->peer();
}

std::string Stream::remote_address() const {
  return impl_->remote_address.to_string();
}

std::uint64_t Stream::bytes_received() const {
  return impl_->bytes_received();
}

Result<> Stream::write(std::string_view bytes, const CallOptions& options) {
  return impl_->wait_for(sending(*impl_, Kind::bytes, {bytes, nullptr}, options));
}

Result<std::string> Stream::read(std::size_t max_bytes, const CallOptions& options) {
  return impl_->wait_for(
      receiving(*impl_, Kind::bytes, {max_bytes, options.timeout, options.stop}));
}

Result<> Stream::send_bytes(std::string_view message, const CallOptions& options) {
  return impl_->wait_for(sending(*impl_, Kind::message, {message, nullptr}, options));
}

Result<std::string> Stream::receive_bytes(const ReceiveOptions& options) {
  return impl_->wait_for(receiving(*impl_, Kind::message, options));
}

Result<> Stream::send(const Value& value, const CallOptions& options) {
  return send_bytes(value.to_msgpack(), options);
}

Result<Value> Stream::receive(const ReceiveOptions& options) {
  return decoded(receive_bytes(options));
}

void Stream::async_write(Payload bytes, const CallOptions& options, Callback<Result<>> done) {
  impl_->launch(sending(*impl_, Kind::bytes, std::move(bytes), options), std::move(done));
}

void Stream::async_read(std::size_t max_bytes, const CallOptions& options,
                        Callback<Result<std::string>> done) {
  impl_->launch(receiving(*impl_, Kind::bytes, {max_bytes, options.timeout, options.stop}),
                std::move(done));
}

void Stream::async_read_into(ByteSink sink, Callback<Result<>> done) {
  const auto outcome_of = [](const Result<StreamImpl::Received>& received) {
    return received ? Result<>() : received.error();
  };
  auto call = impl_->receiving({.kind = Kind::sink, .sink = std::move(sink)}, {kForever});
  impl_->launch(node::then(std::move(call), outcome_of), std::move(done));
}

void Stream::async_send_bytes(Payload message, const CallOptions& options,
                              Callback<Result<>> done) {
  impl_->launch(sending(*impl_, Kind::message, std::move(message), options), std::move(done));
}

void Stream::async_receive_bytes(const ReceiveOptions& options,
                                 Callback<Result<std::string>> done) {
  impl_->launch(receiving(*impl_, Kind::message, options), std::move(done));
}

void Stream::async_send(const Value& value, const CallOptions& options, Callback<Result<>> done) {
  async_send_bytes(value.to_msgpack(), options, std::move(done));
}

void Stream::async_receive(const ReceiveOptions& options, Callback<Result<Value>> done) {
  impl_->launch(node::then(receiving(*impl_, Kind::message, options), decoded), std::move(done));
}

void Stream::close() {
  if (impl_) impl_->close();
}

void Stream::fail(std::string why) {
  impl_->fail(node::for_caller({ErrorCode::handler_failed, std::move(why)}));
}

Result<> ItemStream::send(std::string_view item, const CallOptions& options) {
  StreamImpl& impl = *stream_.impl_;
  return impl.wait_for(sending(impl, Kind::item, {item, nullptr}, options));
}

Result<> ItemStream::finish(const CallOptions& options) {
  return stream_.impl_->wait_for(finishing(*stream_.impl_, options));
}

Result<std::optional<std::string>> ItemStream::receive(const ReceiveOptions& options) {
  StreamImpl& impl = *stream_.impl_;
  return impl.wait_for(receiving<std::optional<std::string>>(impl, Kind::item, options));
}

void ItemStream::async_send(Payload item, const CallOptions& options, Callback<Result<>> done) {
  StreamImpl& impl = *stream_.impl_;
  impl.launch(sending(impl, Kind::item, std::move(item), options), std::move(done));
}

void ItemStream::async_finish(const CallOptions& options, Callback<Result<>> done) {
  stream_.impl_->launch(finishing(*stream_.impl_, options), std::move(done));
}

void ItemStream::async_receive(const ReceiveOptions& options,
                               Callback<Result<std::optional<std::string>>> done) {
  StreamImpl& impl = *stream_.impl_;
  impl.launch(receiving<std::optional<std::string>>(impl, Kind::item, options), std::move(done));
}

}  // namespace hivekad
