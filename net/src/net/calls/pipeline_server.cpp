#include <utility>

#include "net/calls/pipeline.hpp"
#include "net/calls/pipeline_messages.hpp"

namespace hivekad::net {
namespace {

/// A peer that calls faster than it reads is not listened to until it has caught up.
constexpr std::size_t kPauseAtQueuedBytes = 1 << 20;

}  // namespace

/// Its stream's events own it, and so does each call that has yet to be answered.
struct PipelineServer::Session {
  Stream stream;
  std::map<std::uint64_t, std::stop_source> running;

  void send(PipelineMessage message) {
    if (!stream.write_message(std::move(message).encode())) return end();
    if (stream.queued_bytes() > kPauseAtQueuedBytes) stream.pause();
  }

  void end() {
    stream = {};
    for (auto& [id, stop] : std::exchange(running, {})) stop.request_stop();
  }
};

PipelineServer::PipelineServer(Loop& loop, Host& host, Find find)
    : loop_(loop), host_(host), find_(std::move(find)) {
  host.add_handler(std::string(kPipelineProtocol), std::bind_front(&PipelineServer::accept, this))
      .value();
}

void PipelineServer::accept(Stream stream) {
  const auto session = std::make_shared<Session>(Session{std::move(stream)});
  session->stream.set_idle(true);
  session->stream.listen({
      .on_message = [this, session](std::string_view message) { on_message(session, message); },
      .max_message_bytes = kMaxPipelineMessageBytes,
      .on_end = [session] { session->end(); },
      .on_error = [session](const Error& /*error*/) { session->end(); },
      .on_drained = [session] { session->stream.resume(); },
  });
}

void PipelineServer::on_message(const std::shared_ptr<Session>& session, std::string_view message) {
  auto request = PipelineMessage::decode(message);
  if (!request) return session->end();
  const std::uint64_t id = request->id;
  if (request->type == PipelineMessage::kCancel) {
    if (auto cancelled = session->running.extract(id)) cancelled.mapped().request_stop();
    return session->stream.set_idle(session->running.empty());
  }

  const auto kind = request->type == 0 ? CallKind::value : CallKind::unary;
  const bool is_known = request->type == static_cast<std::int64_t>(kind);
  const CallHandler* handler = is_known ? find_(request->text, kind) : nullptr;
  if (handler == nullptr) return session->send({PipelineMessage::kUseAStream, id});

  // An ended session has no calls running, so this never reaches a host that is gone.
  const auto answer = [&loop = loop_, &host = host_, session, id](Result<std::string> reply) {
    if (session->running.erase(id) == 0) return;
    session->stream.set_idle(session->running.empty());
    if (!reply) {
      const bool threw = reply.error().code == ErrorCode::handler_failed;
      return session->send({threw ? PipelineMessage::kHandlerFailed : PipelineMessage::kRefused, id,
                            reply.error().message.substr(0, kMaxPipelinedBytes)});
    }
    if (reply->size() <= kMaxPipelinedBytes) {
      return session->send({PipelineMessage::kReply, id, {}, std::move(*reply)});
    }
    std::string head = big_endian(id) + big_endian(reply->size());
    send_and_close(Channel::on(loop, host.open(session->stream.peer(), kLargeReplyProtocol)),
                   std::move(head), std::move(*reply));
  };
  session->stream.set_idle(false);
  (*handler)({session->stream.peer(), std::move(request->payload), session->running[id], answer});
}

}  // namespace hivekad::net
