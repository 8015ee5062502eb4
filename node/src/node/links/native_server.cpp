#include "node/links/native_server.hpp"

#include <string>
#include <utility>

#include "core/errors.hpp"
#include "node/links/book_addresses.hpp"

namespace hivekad::node {
namespace {

/// A peer that asks faster than it reads is not listened to until it has caught up.
constexpr std::size_t kPauseAtQueuedBytes = 2 << 20;
/// Nor is one that has a part in this much that waits for the disk, unless its part is small.
constexpr std::size_t kPauseAtUnwrittenBytes = 16 << 20;
constexpr std::size_t kSmallUnwrittenBytes = 256 << 10;
/// Nor one that has this many finds waiting for memory.
constexpr std::size_t kPauseAtParkedFinds = 4;
/// A peer gives us up after half of its request timeout without a byte.
constexpr int kReassurancesInTimeout = 6;
constexpr std::size_t kUsualReplyBytes = 1024;

std::string refusal(dht::RequestId id, std::string_view reason) {
  std::string message;
  dht::native::encode_refusal(message, id, reason);
  return message;
}

}  // namespace

NativeServer::NativeServer(net::Loop& loop, net::Host& host, dht::Dht& dht, MemoryBudget& budget,
                           const Setup& setup)
    : host_(host),
      dht_(dht),
      budget_(budget),
      max_message_bytes_(*setup.limits.max_message_bytes),
      request_timeout_(setup.dht.request_timeout),
      next_reassurance_(loop) {
  host_
      .add_handler(std::string(dht::native::kProtocol),
                   std::bind_front(&NativeServer::accept, this))
      .value();
}

void NativeServer::accept(net::Stream stream) {
  Session& session = **sessions_.insert(std::make_shared<Session>()).first;
  session.stream = std::move(stream);
  latest_[session.stream.peer()] = &session;
  session.stream.set_idle(true);
  session.stream.listen({
      .on_message = [this, &session](std::string_view message) { answer(session, message, false); },
      .max_message_bytes = max_message_bytes_,
      .on_oversized = std::bind_front(&NativeServer::refuse_oversized, this, std::ref(session)),
      .on_end =
          [this, &session] {
            session.stream.close();
            forget(session);
          },
      .on_error = [this, &session](const Error& /*error*/) { forget(session); },
      .on_drained = [this, &session] { pace(session); },
  });
}

void NativeServer::answer(Session& session, std::string_view message, bool is_admitted) {
  auto incoming = dht::native::decode_request(message);
  if (!incoming) return forget(session);
  auto& [id, request] = *incoming;
  if (!request) return send(session, id, encode(session, id, request.error()));
  if (std::holds_alternative<dht::Put>(request->body)) {
    return answer_put(session, id, std::move(*request), message.size());
  }
  std::string reply;
  dht_.serve(
      session.stream.peer(), std::move(*request),
      [&, id = id](const Result<dht::Reply>& served) { reply = encode(session, id, served); });
  if (is_admitted || budget_.has_room(reply.size())) return send(session, id, reply);
  session.parked.push_back({std::string(message), reply.size()});
  pace(session);
}

void NativeServer::answer_put(Session& session, dht::RequestId id, dht::Request request,
                              std::size_t bytes) {
  const auto kept = session.shared_from_this();
  session.unwritten_bytes += bytes;
  dht_.serve(session.stream.peer(), std::move(request),
             [this, kept, id, bytes](const Result<dht::Reply>& served) {
               kept->unwritten_bytes -= bytes;
               if (kept->stream) send(*kept, id, encode(*kept, id, served));
             });
  if (session.stream) pace(session);
}

/// With one find at a time, and only when it has read all else, so that peers take turns.
void NativeServer::join_line(Session& session) {
  if (session.parked.empty() || session.is_in_line || session.stream.queued_bytes() > 0) return;
  session.is_in_line = true;
  budget_.when_room(session.parked.front().reply_bytes, [this, kept = session.shared_from_this()] {
    kept->is_in_line = false;
    const std::string request = std::move(kept->parked.front().request);
    kept->parked.erase(kept->parked.begin());
    if (kept->stream) answer(*kept, request, true);
  });
}

void NativeServer::refuse_oversized(Session& session, std::size_t size, std::string_view head) {
  const auto id = dht::native::decode_request_id(head);
  if (!id) return forget(session);
  send(session, *id,
       refusal(*id, fmt::format("a message of {} bytes is over max_message_bytes, {}", size,
                                max_message_bytes_)));
}

std::string NativeServer::encode(const Session& session, dht::RequestId id,
                                 const Result<dht::Reply>& reply) {
  if (!reply) return refusal(id, reply.error().message);
  std::string message;
  message.reserve(kUsualReplyBytes);
  dht::native::encode_reply(message, id, *reply,
                            BookAddresses(host_.address_book(), session.stream.link()));
  return message;
}

void NativeServer::send(Session& session, dht::RequestId id, std::string_view reply) {
  auto written = session.stream.write_message(reply);
  if (!written) written = session.stream.write_message(refusal(id, written.error().message));
  written ? pace(session) : forget(session);
}

std::size_t NativeServer::most_queued_bytes() const {
  return budget_.is_spent() ? 0 : kPauseAtQueuedBytes;
}

void NativeServer::pace(Session& session) {
  const bool floods_disk = session.unwritten_bytes > kSmallUnwrittenBytes &&
                           (dht_.unwritten_bytes() > kPauseAtUnwrittenBytes || budget_.is_spent());
  const bool pauses = floods_disk || session.parked.size() >= kPauseAtParkedFinds ||
                      session.stream.queued_bytes() > most_queued_bytes();
  if (std::exchange(session.is_paused, pauses) != pauses) {
    pauses ? session.stream.pause() : session.stream.resume();
  }
  join_line(session);
  if (session.is_waiting() && !next_reassurance_.pending()) {
    next_reassurance_.start(request_timeout_ / kReassurancesInTimeout,
                            [this] { reassure_waiting_peers(); });
  }
}

void NativeServer::reassure_waiting_peers() {
  std::string message;
  dht::native::encode_busy(message);
  for (const auto& session : sessions_) {
    if (!session->is_waiting()) continue;
    // A stream that cannot take it reports that by itself, or has bytes for the peer already.
    if (session->stream.queued_bytes() == 0)
      static_cast<void>(session->stream.write_message(message));
    pace(*session);
  }
}

bool NativeServer::push(const PeerId& to, const dht::Notice& notice) {
  const auto found = latest_.find(to);
  if (found == latest_.end()) return false;
  net::Stream& stream = found->second->stream;
  const auto write = [&](const dht::Notice& what) {
    std::string message;
    message.reserve(kUsualReplyBytes);
    dht::native::encode_notice(message, what);
    return budget_.has_room(message.size()) && stream.write_message(message);
  };
  if (stream.queued_bytes() <= most_queued_bytes() && write(notice)) return true;
  write({.watch = notice.watch, .is_overflow = true});
  return false;
}

void NativeServer::forget(Session& session) {
  const auto latest = latest_.find(session.stream.peer());
  if (latest != latest_.end() && latest->second == &session) latest_.erase(latest);
  session.stream = {};
  sessions_.erase(session.shared_from_this());
}

}  // namespace hivekad::node
