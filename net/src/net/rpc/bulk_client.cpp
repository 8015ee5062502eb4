#include "net/rpc/bulk_client.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::net {
namespace {

// For one peer. One more request may go past either.
constexpr std::size_t kMaxWeightUnderWay = 8 << 20;
constexpr std::size_t kMaxUnsentBytes = 2 << 20;
/// Keeps the number of streams within 128.
constexpr std::size_t kLeastWeight = 64 << 10;

}  // namespace

void BulkClient::send(const PeerId& peer, RequestId id, std::string request,
                      std::size_t reply_bytes) {
  const std::size_t weight = std::max(request.size() + reply_bytes, kLeastWeight);
  requests_[peer].emplace(id, Request{std::move(request), weight, {}, protocol_.is_safe_to_repeat});
  start_more(peer);
}

void BulkClient::finish(const PeerId& peer, RequestId id) {
  const auto found = requests_.find(peer);
  if (found == requests_.end() || found->second.erase(id) == 0) return;
  found->second.empty() ? drop(PeerId(peer)) : start_more(peer);
}

BulkClient::Request* BulkClient::find(const PeerId& peer, RequestId id) {
  const auto of_peer = requests_.find(peer);
  if (of_peer == requests_.end()) return nullptr;
  const auto found = of_peer->second.find(id);
  return found == of_peer->second.end() ? nullptr : &found->second;
}

void BulkClient::start_more(const PeerId& peer) {
  std::size_t weight = 0;
  std::size_t unsent = 0;
  for (auto& [id, request] : requests_.at(peer)) {
    if (weight >= kMaxWeightUnderWay || unsent >= kMaxUnsentBytes) return;
    if (!request.stream) start(peer, id, request);
    weight += request.weight;
    unsent += request.stream.queued_bytes();
  }
}

void BulkClient::start(const PeerId& peer, RequestId id, Request& request) {
  const auto on_error = [this, peer, id](const Error& error) { fail(peer, id, error); };
  const auto on_message = [this, peer, id, on_error](std::string_view message) {
    const Result<> decoded = protocol_.on_message(peer, find(peer, id)->stream.link(), message);
    if (!decoded) on_error(decoded.error());
  };
  request.stream = host_.open(
      peer, protocol_.name,
      {.on_message = on_message,
       .max_message_bytes = protocol_.max_message_bytes,
       .on_end = [on_error] { on_error({ErrorCode::unreachable, "the peer closed the stream"}); },
       .on_error = on_error,
       .on_drained = [this, peer] { start_more(peer); }});
  const Result<> written = request.stream.write_message(request.message);
  // A dead stream reports that itself, later.
  if (!written && written.error().code == ErrorCode::refused) {
    loop_.defer(lifetime_.guard([on_error, error = written.error()] { on_error(error); }));
  }
}

void BulkClient::fail(const PeerId& peer, RequestId id, const Error& error) {
  Request* request = find(peer, id);
  if (request == nullptr) return;
  // The error may belong to the stream, which therefore lasts until it has been told.
  const Stream lost = std::move(request->stream);
  if (lost.disconnect() && error.code == ErrorCode::unreachable &&
      std::exchange(request->may_repeat, false)) {
    return start(peer, id, *request);
  }
  finish(peer, id);
  protocol_.on_failure(peer, id, error);
}

}  // namespace hivekad::net
