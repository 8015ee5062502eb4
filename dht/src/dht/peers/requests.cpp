#include "dht/peers/requests.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include <hivekad/errors.hpp>

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// A busy machine keeps a process waiting for about this long, however near it is.
constexpr Duration kLeastHedgeDelay = 40ms;
constexpr Duration kHedgeDelayBeforeAnyReply = 500ms;
/// TCP, the handshake and the negotiation come before a first request.
constexpr int kRoundTripsToConnect = 3;
/// 10 MB a second, so that large values are not sent to further peers just for being large.
constexpr Duration kHedgeDelayPerByte = 100ns;
/// A peer that keeps sending gets this many request timeouts to finish its reply.
constexpr int kLongestTransfer = 10;

std::size_t answers_owed(const Request::Body& body) {
  if (const auto* find = std::get_if<Find>(&body)) return find->keys.size();
  if (const auto* put = std::get_if<Put>(&body)) return put->records.size();
  return 0;
}

std::size_t answers_given(const Reply::Body& body) {
  if (const auto* found = std::get_if<FindReply>(&body)) return found->answers.size();
  if (const auto* put = std::get_if<PutReply>(&body)) return put->answers.size();
  return 0;
}

}  // namespace

void Requests::send(const PeerId& to, Request::Body body, Handlers handlers) {
  const RequestId id = ++last_id_;
  Pending& pending = pending_.try_emplace(pending_.end(), id, context_.schedule)->second;
  pending.peer = to;
  pending.kind = body.index();
  pending.answers = answers_owed(body);
  pending.sent = context_.environment.now();
  pending.handlers = std::move(handlers);
  pending.alarm.set(hedge_delay(to, body), [this, id] { on_slow(id); });
  context_.environment.send(to, id, {context_.sender(), std::move(body)});
}

void Requests::on_reply(const PeerId& from, RequestId id, Reply reply) {
  const auto found = pending_.find(id);
  if (found == pending_.end() || found->second.peer != from) return;
  const Pending& pending = found->second;
  if (reply.body.index() != pending.kind || answers_given(reply.body) != pending.answers) {
    return on_failure(from, id, {ErrorCode::malformed, "its reply does not fit the request"});
  }
  if (!reply.sender.node_id) {
    return on_failure(from, id, {ErrorCode::unsupported, "it is a client, and holds no records"});
  }
  const Duration round_trip = context_.environment.now() - pending.sent;
  round_trips_.add(round_trip);
  context_.metrics_of(pending.kind).answered.add(round_trip);
  contacts_.heard(from, reply.sender, round_trip);
  finish(id, std::move(reply));
}

void Requests::on_failure(const PeerId& peer, RequestId id, const Error& error) {
  const auto found = pending_.find(id);
  if (found == pending_.end() || found->second.peer != peer) return;
  RequestMetrics& metrics = context_.metrics_of(found->second.kind);
  ++(error.code == ErrorCode::timed_out ? metrics.timed_out : metrics.failed);
  const bool is_blameless =
      error.code == ErrorCode::refused || error.code == ErrorCode::handler_failed ||
      error.code == ErrorCode::local_failure || error.code == ErrorCode::cancelled;
  if (!is_blameless) contacts_.failed(peer, error.code == ErrorCode::timed_out);
  finish(id, error);
}

void Requests::fail_all(const PeerId& peer, const Error& error) {
  std::vector<RequestId> ids;
  for (const auto& [id, pending] : pending_) {
    if (pending.peer == peer) ids.push_back(id);
  }
  for (const RequestId id : ids) on_failure(peer, id, error);
}

Duration Requests::hedge_delay(const PeerId& peer, const Request::Body& body) const {
  Duration hedge_delay = kHedgeDelayBeforeAnyReply;
  const auto* row = contacts_.table().find(peer);
  if (row != nullptr && row->notes.round_trips.known()) {
    hedge_delay = row->notes.round_trips.overdue_after();
  } else if (round_trips_.known()) {
    hedge_delay = round_trips_.overdue_after() + kRoundTripsToConnect * round_trips_.mean();
  }
  if (const auto* put = std::get_if<Put>(&body)) {
    for (const Record& record : put->records) hedge_delay += kHedgeDelayPerByte * size_of(record);
  }
  return std::min(std::max(hedge_delay, kLeastHedgeDelay), context_.config.request_timeout / 2);
}

void Requests::on_slow(RequestId id) {
  Pending& pending = pending_.at(id);
  const Duration waited = context_.environment.now() - pending.sent;
  // If this process was itself held up, the reply may be waiting in a socket.
  const Duration left = std::max(context_.config.request_timeout - waited, kLeastHedgeDelay);
  pending.alarm.set(left, [this, id] { on_silence(id); });
  if (const auto on_slow = std::move(pending.handlers.on_slow)) on_slow();
}

void Requests::on_silence(RequestId id) {
  Pending& pending = pending_.at(id);
  const PeerId peer = pending.peer;
  const Duration timeout = context_.config.request_timeout;
  const Instant now = context_.environment.now();
  const bool sending = context_.environment.has_heard(peer, now - timeout / 2);
  if (sending && now - pending.sent < kLongestTransfer * timeout) {
    return pending.alarm.set(timeout / 2, [this, id] { on_silence(id); });
  }
  const Error error =
      fail(ErrorCode::timed_out, "no answer in {:.3g} s", to_seconds(now - pending.sent));
  context_.environment.hang_up(peer, !sending);
  fail_all(peer, error);
}

void Requests::finish(RequestId id, Result<Reply> outcome) {
  const auto on_outcome = std::move(pending_.at(id).handlers.on_outcome);
  pending_.erase(id);
  if (on_outcome) on_outcome(std::move(outcome));
}

}  // namespace hivekad::dht
