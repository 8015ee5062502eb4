#include "node/links/native_client.hpp"

#include <utility>

#include "node/links/book_addresses.hpp"

namespace hivekad::node {
namespace {

/// Enough to keep a socket busy. What is beyond waits here, and not against the connection's bound.
constexpr std::size_t kMaxQueuedBytes = 2 << 20;
constexpr std::size_t kUsualRequestBytes = 256;

}  // namespace

void NativeClient::send(const PeerId& to, dht::RequestId id, const dht::Request& request) {
  auto& [peer, link] = *links_.try_emplace(to).first;
  if (!link.stream) open(peer, link);
  if (link.unanswered.empty()) link.stream.set_idle(false);
  std::string& message = link.unanswered.try_emplace(link.unanswered.end(), id)->second;
  message.reserve(kUsualRequestBytes);
  dht::native::encode_request(message, id, request);
  write_backlog(peer, link);
}

void NativeClient::open(const PeerId& peer, Link& link) {
  // The key and the link stay where they are for as long as the stream exists.
  const auto on_lost = [this, &peer, &link](const Error& error) {
    this->on_lost(peer, link, error);
  };
  link.last_written = 0;
  link.stream = host_.open(
      peer, dht::native::kProtocol,
      {
          .on_message = [this, &peer,
                         &link](std::string_view bytes) { on_message(peer, link, bytes); },
          .max_message_bytes = max_message_bytes_,
          .on_end = [on_lost] { on_lost({ErrorCode::unreachable, "it closed the stream"}); },
          .on_error = on_lost,
          .on_drained = [this, &peer, &link] { write_backlog(peer, link); },
      });
}

void NativeClient::write_backlog(const PeerId& peer, Link& link) {
  auto next = link.unanswered.upper_bound(link.last_written);
  while (next != link.unanswered.end() && link.stream.queued_bytes() < kMaxQueuedBytes) {
    const dht::RequestId id = link.last_written = next->first;
    const auto written = link.stream.write_message(next->second);
    // A dead stream reports that itself, later.
    if (written || written.error().code != ErrorCode::refused) {
      ++next;
      continue;
    }
    next = link.unanswered.erase(next);
    refused_.emplace_back(peer, id, written.error());
    report_.schedule();
  }
}

void NativeClient::on_message(const PeerId& peer, Link& link, std::string_view message) {
  BookAddresses addresses(host_.address_book(), link.stream.link());
  auto incoming = dht::native::decode_reply(message, addresses);
  if (!incoming) return fail_link(peer, incoming.error());
  const PeerId from = peer;  // the DHT may drop the link
  if (auto* notice = std::get_if<dht::Notice>(&*incoming)) dht_.on_notice(from, std::move(*notice));
  auto* answer = std::get_if<dht::native::IncomingReply>(&*incoming);
  if (answer == nullptr) return;
  auto& [id, reply] = *answer;
  link.may_reopen = true;
  link.unanswered.erase(id);
  if (link.unanswered.empty()) link.stream.set_idle(true);
  reply ? dht_.on_reply(from, id, std::move(*reply)) : dht_.on_failure(from, id, reply.error());
}

void NativeClient::on_lost(const PeerId& peer, Link& link, const Error& error) {
  // Either side may evict a connection just as a request sets out, and a peer may have restarted.
  // Every request is safe to repeat.
  const bool worth_a_try = link.stream.disconnect() && error.code == ErrorCode::unreachable;
  if (link.unanswered.empty() || !worth_a_try || !std::exchange(link.may_reopen, false)) {
    return fail_link(peer, error);
  }
  dht_.on_link_lost(peer);
  open(peer, link);
  write_backlog(peer, link);
}

void NativeClient::report_refusals() {
  for (const auto& [peer, id, error] : std::exchange(refused_, {}))
    dht_.on_failure(peer, id, error);
}

void NativeClient::fail_link(PeerId peer, const Error& error) {
  // The error may belong to the stream, which therefore lasts until all have been told.
  const auto gone = links_.extract(peer);
  dht_.on_link_lost(peer);
  for (const auto& [id, message] : gone.mapped().unanswered) dht_.on_failure(peer, id, error);
}

}  // namespace hivekad::node
