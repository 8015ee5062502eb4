#include "net/rpc/unary.hpp"

#include <optional>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "core/protobuf.hpp"
#include "net/rpc/framing.hpp"

namespace hivekad::net {
namespace {

constexpr std::size_t kCallIdBytes = 16;

enum EnvelopeField : std::uint32_t { kCallId = 1, kRequest = 3, kReply = 4 };
enum RequestField : std::uint32_t { kCallee = 1, kHandler = 2, kRequestPayload = 3 };
enum ReplyField : std::uint32_t { kReplyPayload = 1, kReplyError = 2 };

std::optional<std::string_view> field_of(std::optional<std::string_view> message,
                                         std::uint32_t wanted) {
  std::optional<std::string_view> found;
  const bool sound =
      message && for_each_bytes_field(*message, [&](std::uint32_t number, std::string_view bytes) {
        if (number == wanted) found = bytes;
      });
  return sound ? found : std::nullopt;
}

std::string too_long(std::size_t size) {
  return fmt::format("{} bytes are over the limit of a unary call, {}", size,
                     kMaxUnaryPayloadBytes);
}

}  // namespace

UnaryCall::UnaryCall(Loop& loop, Host& host, const PeerId& peer, std::string_view handler,
                     std::string_view payload, Duration timeout, Done done)
    : id_(kCallIdBytes, '\0') {
  auto on_outcome = [this, done = std::move(done)](const Result<std::string_view>& reply) {
    // The stream holds the reply's bytes, and `done` may destroy this call.
    Stream stream = std::move(stream_);
    stream.listen({});
    done(reply);
  };
  operation_ =
      Operation<std::string_view>::begin(loop, timeout, {}, nullptr, std::move(on_outcome));
  const auto finish = finisher_of(operation_);
  const auto fail_soon = [&](const Error& error) { loop.post([finish, error] { finish(error); }); };
  if (payload.size() > kMaxUnaryPayloadBytes) {
    fail_soon({ErrorCode::refused, too_long(payload.size())});
    return;
  }
  fill_random({as_bytes(id_.data()), id_.size()});
  std::string message;
  {
    protozero::pbf_writer envelope(message);
    add_bytes(envelope, kCallId, id_);
    protozero::pbf_writer request(envelope, kRequest);
    add_bytes(request, kCallee, peer.bytes());
    add_bytes(request, kHandler, handler);
    add_bytes(request, kRequestPayload, payload);
  }

  const auto on_end = [finish] {
    finish(Error{ErrorCode::unreachable, "the peer closed the call unanswered"});
  };
  stream_ = host.open(
      peer, handler,
      {.on_message = [this](std::string_view reply) { operation_->finish(parse_reply(reply)); },
       .max_message_bytes = kMaxUnaryMessageBytes,
       .on_end = on_end,
       .on_error = finish});
  // Any other failure also comes through on_error.
  const auto written = stream_.write_message(message);
  if (!written && written.error().code == ErrorCode::refused) fail_soon(written.error());
}

Result<std::string_view> UnaryCall::parse_reply(std::string_view message) {
  const auto reply = field_of(message, kReply);
  if (!reply || field_of(message, kCallId) != id_) {
    return Error{ErrorCode::malformed, "the peer's message is no reply to this call"};
  }
  stream_.close();
  if (const auto error = field_of(reply, kReplyError)) {
    return Error{ErrorCode::handler_failed, printable(*error, kMaxErrorShown)};
  }
  return field_of(reply, kReplyPayload).value_or("");
}

struct UnaryReply::State {
  Stream stream;
  PeerId caller;
  std::string call_id;
  Task on_cancelled;

  void cancel() {
    stream.close();
    stream = {};
    if (const Task task = std::exchange(on_cancelled, nullptr)) task();
  }
};

const PeerId& UnaryReply::caller() const {
  return state_->caller;
}

bool UnaryReply::is_awaited() const {
  return static_cast<bool>(state_->stream);
}

void UnaryReply::when_cancelled(Task task) const {
  state_->on_cancelled = std::move(task);
}

void UnaryReply::send(std::string_view payload) const {
  if (payload.size() > kMaxUnaryPayloadBytes) return fail(too_long(payload.size()));
  finish(kReplyPayload, payload);
}

void UnaryReply::fail(std::string_view why) const {
  finish(kReplyError, why.substr(0, kMaxUnaryPayloadBytes));
}

void UnaryReply::finish(std::uint32_t field, std::string_view content) const {
  Stream stream = std::move(state_->stream);
  if (!stream) return;
  std::string message;
  {
    protozero::pbf_writer envelope(message);
    add_bytes(envelope, kCallId, state_->call_id);
    protozero::pbf_writer reply(envelope, kReply);
    add_bytes(reply, field, content);
  }
  if (stream.write_message(message)) stream.close();
}

Result<> add_unary_handler(Host& host, std::string name, UnaryHandler handler) {
  const auto shared = std::make_shared<UnaryHandler>(std::move(handler));
  return host.add_handler(std::move(name), [shared](Stream stream) {
    // The stream's events own the state, until the stream is dropped.
    const auto state = std::make_shared<UnaryReply::State>();
    state->caller = stream.peer();
    state->stream = std::move(stream);
    const auto cancel = [state] { state->cancel(); };
    const auto on_message = [state, shared, cancel](std::string_view message) {
      const auto id = field_of(message, kCallId);
      const auto payload = field_of(field_of(message, kRequest), kRequestPayload);
      if (!state->call_id.empty() || !id || id->size() != kCallIdBytes || !payload) return cancel();
      state->call_id = *id;
      state->stream.set_idle(false);
      (*shared)(*payload, UnaryReply(state));
    };
    // One that never gets its request must not keep a connection alive.
    state->stream.set_idle(true);
    state->stream.listen({.on_message = on_message,
                          .max_message_bytes = kMaxUnaryMessageBytes,
                          .on_end = cancel,
                          .on_error = [state](const Error& /*error*/) { state->cancel(); }});
  });
}

}  // namespace hivekad::net
