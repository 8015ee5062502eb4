#include <utility>

#include <hivekad/text.hpp>

#include "net/rpc/pipeline.hpp"
#include "net/rpc/pipeline_messages.hpp"

namespace hivekad::net {
namespace {

Result<std::string> outcome_of(PipelineMessage reply, std::uint64_t max_bytes) {
  if (reply.type == PipelineMessage::kUseAStream) return Error{ErrorCode::unsupported, {}};
  if (reply.type != PipelineMessage::kReply) {
    const bool threw = reply.type == PipelineMessage::kHandlerFailed;
    return Error{threw ? ErrorCode::handler_failed : ErrorCode::refused,
                 printable(reply.text, kMaxErrorShown)};
  }
  if (reply.payload.size() > max_bytes) return message_too_long(reply.payload.size(), max_bytes);
  return std::move(reply.payload);
}

}  // namespace

PipelineClient::PipelineClient(Loop& loop, Host& host)
    : loop_(loop),
      sessions_(loop, host,
                {.name = kPipelineProtocol,
                 .max_message_bytes = kMaxPipelineMessageBytes,
                 .on_message = [this](const PeerId& peer, Link /*link*/,
                                      std::string_view bytes) { return on_message(peer, bytes); },
                 .on_failure = std::bind_front(&PipelineClient::finish, this)}) {
  host.add_handler(std::string(kLargeReplyProtocol),
                   std::bind_front(&PipelineClient::accept_large_reply, this))
      .value();
}

std::uint64_t PipelineClient::call(const PeerId& peer, CallKind kind, std::string_view name,
                                   std::string request, std::uint64_t max_reply_bytes,
                                   Received<std::string> done) {
  const std::uint64_t id = ++last_id_;
  calls_.emplace(id, Call{peer, max_reply_bytes, std::move(done)});
  sessions_.send(
      peer, id,
      PipelineMessage{static_cast<std::int64_t>(kind), id, std::string(name), std::move(request)}
          .encode());
  return id;
}

void PipelineClient::cancel(const PeerId& peer, std::uint64_t id) {
  // If this cannot be sent, the handler merely runs to its end.
  if (take(peer, id))
    sessions_.notify(peer, PipelineMessage{PipelineMessage::kCancel, id}.encode());
}

Result<> PipelineClient::on_message(const PeerId& peer, std::string_view message) {
  auto reply = PipelineMessage::decode(message);
  if (!reply) return Error{ErrorCode::malformed, "the peer's message is no reply"};
  const std::uint64_t id = reply->id;
  if (const Call* call = find(peer, id)) {
    finish(peer, id, outcome_of(std::move(*reply), call->max_reply_bytes));
  }
  return {};
}

void PipelineClient::accept_large_reply(Stream stream) {
  if (!sessions_.has_session(stream.peer())) return;
  const auto channel = Channel::on(loop_, std::move(stream));
  const auto head = std::make_shared<std::string>();
  channel->read(*head, 8, 8, [this, channel, head](const Result<>& outcome) {
    const std::uint64_t id = from_big_endian(*head);
    Call* call = outcome ? find(channel->peer(), id) : nullptr;
    if (call == nullptr || call->large_reply) return;
    call->large_reply = channel;
    read_message(channel, call->max_reply_bytes,
                 std::bind_front(&PipelineClient::finish, this, channel->peer(), id));
  });
}

PipelineClient::Call* PipelineClient::find(const PeerId& peer, std::uint64_t id) {
  const auto call = calls_.find(id);
  return call != calls_.end() && call->second.peer == peer ? &call->second : nullptr;
}

Received<std::string> PipelineClient::take(const PeerId& peer, std::uint64_t id) {
  if (find(peer, id) == nullptr) return nullptr;
  const auto call = calls_.extract(id);
  sessions_.finish(peer, id);
  if (call.mapped().large_reply) call.mapped().large_reply->close();
  return std::move(call.mapped().done);
}

void PipelineClient::finish(const PeerId& peer, std::uint64_t id, Result<std::string> reply) {
  if (const auto done = take(peer, id)) done(std::move(reply));
}

}  // namespace hivekad::net
