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
/// A bulk request gets this much more for each byte, which is a link of 64 kbit/s.
constexpr Duration kSlowestByte = 125us;
/// Less than this may be only keep-alives.
constexpr std::uint64_t kLeastProgressBytes = 1024;

/// A little over 1 Gbit/s.
constexpr Duration kVeryFastByte = 7ns;

std::size_t size_of_records(const Reply::Body& body) {
  std::size_t bytes = 0;
  if (const auto* found = std::get_if<FindReply>(&body)) {
    for (const auto& answer : found->answers) bytes += size_of(answer.page.records);
  }
  return bytes;
}

std::size_t bytes_to_move(const Request::Body& body) {
  if (const auto* find = std::get_if<Find>(&body)) return find->expected_bytes;
  const auto* put = std::get_if<Put>(&body);
  if (put == nullptr) return 0;
  std::size_t bytes = size_of(put->records);
  for (const Reference& reference : put->references) bytes += reference.value_bytes;
  return bytes;
}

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

RequestId Requests::send(const PeerId& to, Request::Body body, Handlers handlers) {
  const RequestId id = ++last_id_;
  Pending& pending = pending_.try_emplace(pending_.end(), id, context_.schedule)->second;
  pending.peer = to;
  pending.kind = body.index();
  pending.answers = answers_owed(body);
  pending.bytes = bytes_to_move(body);
  pending.sent = pending.last_moved = context_.environment.now();
  pending.hedge_delay = hedge_delay(to, pending.bytes);
  pending.handlers = std::move(handlers);
  if (pending.is_bulk()) {
    pending.first_count = pending.last_count = context_.environment.bytes_moved(to);
    pending.alarm.set(pending.hedge_delay, [this, id] { check_transfer(id); });
  } else {
    pending.alarm.set(pending.hedge_delay, [this, id] { on_slow(id); });
  }
  context_.environment.send(to, id, {context_.sender(), std::move(body)});
  return id;
}

void Requests::cancel(RequestId id) {
  if (const auto gone = pending_.extract(id)) context_.environment.cancel(gone.mapped().peer, id);
}

Duration Requests::longest_wait(Duration request_timeout, std::uint64_t bytes) {
  return kLongestTransfer * request_timeout + kSlowestByte * bytes;
}

Duration Requests::round_trip_to(const PeerId& peer) const {
  const auto* row = contacts_.table().find(peer);
  const bool is_known = row != nullptr && row->notes.round_trips.known();
  return (is_known ? row->notes.round_trips : round_trips_).least();
}

std::optional<Instant> Requests::overdue_since(const PeerId& peer) const {
  // Ids grow, so the first is the oldest.
  for (const auto& [id, pending] : pending_) {
    if (pending.is_overdue && pending.peer == peer) return pending.sent;
  }
  return std::nullopt;
}

void Requests::on_reply(const PeerId& from, RequestId id, Reply reply) {
  const auto found = pending_.find(id);
  if (found == pending_.end() || found->second.peer != from) return;
  const Pending& pending = found->second;
  if (reply.body.index() != pending.kind || answers_given(reply.body) != pending.answers) {
    return on_failure(from, id, {ErrorCode::malformed, "its reply does not fit the request"});
  }
  if (!reply.sender.node_id && !pending.handlers.takes_any_sender) {
    return on_failure(from, id, {ErrorCode::unsupported, "it is a client, and holds no records"});
  }
  const Duration round_trip = context_.environment.now() - pending.sent;
  const std::size_t bytes = size_of_records(reply.body);
  if (bytes >= 4 * kBulkBytes) is_link_very_fast_ = round_trip < kVeryFastByte * bytes;
  if (!pending.is_bulk()) round_trips_.add(round_trip);
  context_.metrics_of(pending.kind).answered.add(round_trip);
  contacts_.heard(from, reply.sender, pending.is_bulk() ? std::nullopt : std::optional(round_trip));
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
  if (!is_blameless) contacts_.failed(peer, error);
  finish(id, error);
}

void Requests::fail_all(const PeerId& peer, const Error& error) {
  std::vector<RequestId> ids;
  for (const auto& [id, pending] : pending_) {
    if (pending.peer == peer) ids.push_back(id);
  }
  for (const RequestId id : ids) on_failure(peer, id, error);
}

Duration Requests::hedge_delay(const PeerId& peer, std::size_t bytes) const {
  Duration hedge_delay = kHedgeDelayBeforeAnyReply;
  const auto* row = contacts_.table().find(peer);
  if (row != nullptr && row->notes.round_trips.known()) {
    hedge_delay = row->notes.round_trips.overdue_after();
  } else if (round_trips_.known()) {
    hedge_delay = round_trips_.overdue_after() + kRoundTripsToConnect * round_trips_.mean();
  }
  hedge_delay += kHedgeDelayPerByte * bytes;
  return std::min(std::max(hedge_delay, kLeastHedgeDelay), context_.config.request_timeout / 2);
}

void Requests::note_progress(Pending& pending) const {
  const std::uint64_t count = context_.environment.bytes_moved(pending.peer);
  // A new connection starts its count afresh.
  if (count < pending.last_count) pending.first_count = pending.last_count = 0;
  if (count - pending.last_count < kLeastProgressBytes) return;
  pending.last_count = count;
  pending.last_moved = context_.environment.now();
}

/// Without this, a peer that never answers could hold a request for ever by sending other bytes.
bool Requests::has_taken_too_long(const Pending& pending) const {
  // Other requests may have been ahead of it.
  const std::uint64_t moved = std::min<std::uint64_t>(pending.last_count - pending.first_count,
                                                      Limits::kLargestMessageBytes);
  return context_.environment.now() - pending.sent >=
         longest_wait(context_.config.request_timeout, pending.bytes + moved);
}

/// A peer that is taking our bytes is alive, though it has nothing to say until it has them all.
bool Requests::is_transferring(const PeerId& peer) {
  const Instant since = context_.environment.now() - context_.config.request_timeout;
  return std::ranges::any_of(pending_, [&](auto& item) {
    Pending& pending = item.second;
    if (pending.peer != peer || !pending.is_bulk()) return false;
    note_progress(pending);
    return pending.last_moved > std::max(since, pending.sent);
  });
}

void Requests::check_transfer(RequestId id) {
  Pending& pending = pending_.at(id);
  note_progress(pending);
  // On a crowded link, one connection may stand still for as long as TCP takes to send again.
  const bool is_moving =
      pending.last_moved > pending.sent &&
      context_.environment.now() - pending.last_moved < context_.config.request_timeout / 3;
  if (!is_moving || has_taken_too_long(pending)) return on_slow(id);
  pending.alarm.set(pending.hedge_delay, [this, id] { check_transfer(id); });
  if (const auto on_progress = pending.handlers.on_progress) on_progress();
}

void Requests::on_slow(RequestId id) {
  Pending& pending = pending_.at(id);
  pending.is_overdue = true;
  const Duration waited = context_.environment.now() - pending.last_moved;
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
  if (pending.is_bulk()) note_progress(pending);
  const bool is_alive =
      context_.environment.has_heard(peer, now - timeout / 2) || is_transferring(peer);
  if (is_alive && !has_taken_too_long(pending)) {
    return pending.alarm.set(timeout / 2, [this, id] { on_silence(id); });
  }
  const Error error =
      fail(ErrorCode::timed_out, "no answer in {:.3g} s", to_seconds(now - pending.sent));
  context_.environment.hang_up(peer, !is_alive);
  fail_all(peer, error);
}

void Requests::finish(RequestId id, Result<Reply> outcome) {
  const auto on_outcome = std::move(pending_.at(id).handlers.on_outcome);
  pending_.erase(id);
  if (on_outcome) on_outcome(std::move(outcome));
}

}  // namespace hivekad::dht
