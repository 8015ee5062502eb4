#include <utility>

#include "core/text.hpp"
#include "net/calls/pipeline.hpp"
#include "net/calls/pipeline_messages.hpp"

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

PipelineClient::PipelineClient(Loop& loop, Host& host) : loop_(loop), host_(host) {
  host.add_handler(std::string(kLargeReplyProtocol),
                   std::bind_front(&PipelineClient::accept_large_reply, this))
      .value();
}

std::uint64_t PipelineClient::call(const PeerId& peer, CallKind kind, std::string_view name,
                                   std::string request, std::uint64_t max_reply_bytes,
                                   Received<std::string> done) {
  Link& link = links_[peer];
  if (!link.stream) {
    link.stream = host_.open(
        peer, kPipelineProtocol,
        {.on_message = [this, peer](std::string_view message) { on_message(peer, message); },
         .max_message_bytes = kMaxPipelineMessageBytes,
         .on_end = [this, peer] { fail_link(peer, {ErrorCode::unreachable, "the peer hung up"}); },
         .on_error = [this, peer](const Error& error) { fail_link(peer, error); }});
  }
  const std::uint64_t id = ++last_id_;
  link.calls.emplace(id, Call{max_reply_bytes, std::move(done)});
  link.stream.set_idle(false);
  const auto written = link.stream.write_message(
      PipelineMessage{static_cast<std::int64_t>(kind), id, std::string(name), std::move(request)}
          .encode());
  if (!written) take(peer, id)(written.error());
  return id;
}

void PipelineClient::cancel(const PeerId& peer, std::uint64_t id) {
  if (!take(peer, id)) return;
  // If this cannot be sent, the handler merely runs to its end.
  static_cast<void>(
      links_.at(peer).stream.write_message(PipelineMessage{PipelineMessage::kCancel, id}.encode()));
}

void PipelineClient::on_message(const PeerId& peer, std::string_view message) {
  auto reply = PipelineMessage::decode(message);
  if (!reply) return fail_link(peer, {ErrorCode::malformed, "the peer's message is no reply"});
  const Call* call = find(peer, reply->id);
  if (call == nullptr) return;
  const std::uint64_t max_bytes = call->max_reply_bytes;
  const auto done = take(peer, reply->id);
  done(outcome_of(std::move(*reply), max_bytes));
}

void PipelineClient::accept_large_reply(Stream stream) {
  if (!links_.contains(stream.peer())) return;
  const auto channel = Channel::on(loop_, std::move(stream));
  const auto head = std::make_shared<std::string>();
  channel->read(*head, 8, 8, [this, channel, head](const Result<>& outcome) {
    const std::uint64_t id = from_big_endian(*head);
    Call* call = outcome ? find(channel->peer(), id) : nullptr;
    if (call == nullptr || call->large_reply) return;
    call->large_reply = channel;
    read_message(channel, call->max_reply_bytes, [this, channel, id](Result<std::string> reply) {
      if (const auto done = take(channel->peer(), id)) done(std::move(reply));
    });
  });
}

PipelineClient::Call* PipelineClient::find(const PeerId& peer, std::uint64_t id) {
  const auto link = links_.find(peer);
  if (link == links_.end()) return nullptr;
  const auto call = link->second.calls.find(id);
  return call == link->second.calls.end() ? nullptr : &call->second;
}

Received<std::string> PipelineClient::take(const PeerId& peer, std::uint64_t id) {
  if (find(peer, id) == nullptr) return nullptr;
  Link& link = links_.at(peer);
  const auto call = link.calls.extract(id);
  link.stream.set_idle(link.calls.empty());
  if (call.mapped().large_reply) call.mapped().large_reply->close();
  return std::move(call.mapped().done);
}

void PipelineClient::fail_link(const PeerId& peer, const Error& error) {
  const auto link = links_.extract(peer);
  for (const auto& [id, call] : link.mapped().calls) {
    if (call.large_reply) call.large_reply->close();
    call.done(error);
  }
}

}  // namespace hivekad::net
