#include <utility>

#include "net/rpc/session.hpp"

namespace hivekad::net {
namespace {

/// Enough to keep a socket busy. What is beyond waits here, and not against the connection's bound.
constexpr std::size_t kMaxSessionQueue = 2 << 20;

}  // namespace

SessionClient::SessionClient(Loop& loop, Host& host, Protocol protocol)
    : host_(host), protocol_(std::move(protocol)), report_(loop, [this] { report_refusals(); }) {}

void SessionClient::send(const PeerId& peer, RequestId id, std::string request) {
  auto& [key, session] = *sessions_.try_emplace(peer).first;
  if (!session.stream || has_better_path(key, session)) open(key, session);
  if (session.unanswered.empty()) session.stream.set_idle(false);
  const auto kept = session.unanswered.try_emplace(session.unanswered.end(), id);
  kept->second = std::move(request);
  if (session.unwritten.empty() && session.stream.queued_bytes() < kMaxSessionQueue) {
    return write(key, session, id, kept->second);
  }
  session.unwritten.push_back(id);
}

void SessionClient::notify(const PeerId& peer, std::string_view message) {
  const auto found = sessions_.find(peer);
  if (found != sessions_.end()) static_cast<void>(found->second.stream.write_message(message));
}

void SessionClient::finish(const PeerId& peer, RequestId id) {
  const auto found = sessions_.find(peer);
  if (found == sessions_.end()) return;
  Session& session = found->second;
  session.may_reopen = true;
  session.unanswered.erase(id);
  if (session.unanswered.empty()) session.stream.set_idle(true);
}

/// Whether a direct connection has been made since the session was opened through a relay.
bool SessionClient::has_better_path(const PeerId& peer, const Session& session) const {
  // A session on which the peer pushes has to stay.
  if (protocol_.on_stream_lost || !session.unanswered.empty()) return false;
  if (!session.stream.remote_address().is_circuit()) return false;
  const PeerInfo* info = host_.peer(peer);
  return info != nullptr && info->is_punched;
}

void SessionClient::open(const PeerId& peer, Session& session) {
  // The key and the session stay where they are for as long as the stream exists.
  const auto on_message = [this, &peer, &session](std::string_view message) {
    const PeerId from = peer;  // The handler may drop the session.
    const Result<> decoded = protocol_.on_message(from, session.stream.link(), message);
    if (!decoded) fail_session(from, decoded.error());
  };
  const auto on_error = [this, &peer, &session](const Error& error) {
    on_lost(peer, session, error);
  };
  session.stream = host_.open(
      peer, protocol_.name,
      {.on_message = on_message,
       .max_message_bytes = protocol_.max_message_bytes,
       .on_end = [on_error] { on_error({ErrorCode::unreachable, "the peer closed the stream"}); },
       .on_error = on_error,
       .on_drained = [this, &peer, &session] { write_backlog(peer, session); }});
}

void SessionClient::write(const PeerId& peer, Session& session, RequestId id,
                          std::string& request) {
  const Result<> written = session.stream.write_message(request);
  if (!protocol_.is_safe_to_repeat) std::string().swap(request);
  // A dead stream reports that itself, later.
  if (written || written.error().code != ErrorCode::refused) return;
  finish(peer, id);
  refused_.emplace_back(peer, id, written.error());
  report_.schedule();
}

void SessionClient::write_backlog(const PeerId& peer, Session& session) {
  while (!session.unwritten.empty() && session.stream.queued_bytes() < kMaxSessionQueue) {
    const auto next = session.unanswered.find(session.unwritten.front());
    session.unwritten.pop_front();
    if (next != session.unanswered.end()) write(peer, session, next->first, next->second);
  }
}

void SessionClient::on_lost(const PeerId& peer, Session& session, const Error& error) {
  // Either side may evict a connection just as a request sets out, and a peer may have restarted.
  const bool is_worth_a_try = protocol_.is_safe_to_repeat && !session.unanswered.empty() &&
                              session.stream.disconnect() && error.code == ErrorCode::unreachable;
  if (!is_worth_a_try || !std::exchange(session.may_reopen, false)) {
    return fail_session(peer, error);
  }
  if (protocol_.on_stream_lost) protocol_.on_stream_lost(peer);
  session.unwritten.clear();
  for (const auto& [id, request] : session.unanswered) session.unwritten.push_back(id);
  open(peer, session);
  write_backlog(peer, session);
}

void SessionClient::fail_session(PeerId peer, const Error& error) {
  // The error may belong to the stream, which therefore lasts until all have been told.
  const auto gone = sessions_.extract(peer);
  if (protocol_.on_stream_lost) protocol_.on_stream_lost(peer);
  for (const auto& [id, request] : gone.mapped().unanswered) protocol_.on_failure(peer, id, error);
}

void SessionClient::report_refusals() {
  for (const auto& [peer, id, error] : std::exchange(refused_, {})) {
    protocol_.on_failure(peer, id, error);
  }
}

}  // namespace hivekad::net
