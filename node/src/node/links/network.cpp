#include "node/links/network.hpp"

#include <algorithm>

#include "dht/wire/native.hpp"

namespace hivekad::node {

Network::Network(net::Loop& loop, net::Host& host, dht::Dht& dht, std::vector<net::Multiaddr> seeds,
                 std::size_t max_message_bytes)
    : host_(host),
      dht_(dht),
      seeds_(std::move(seeds)),
      wake_up_(loop),
      native_server_(host, dht, max_message_bytes),
      native_client_(loop, host, dht, max_message_bytes) {}

std::vector<PeerId> Network::native_peers() const {
  std::vector<PeerId> peers = host_.peers();
  std::erase_if(peers, [&](const PeerId& peer) {
    return !host_.peer(peer)->supports(dht::native::kProtocol);
  });
  return peers;
}

void Network::close() {
  is_closed_ = true;
  host_.close();
}

void Network::wake_at(dht::Instant when) {
  wake_up_.start_at(when, [this] { dht_.wake(); });
}

void Network::send(const PeerId& to, dht::RequestId id, const dht::Request& request) {
  if (is_closed_) return;
  // Requests keep their order, so none may pass those that wait.
  if (!waiting_.contains(to)) {
    const net::PeerInfo* peer = native_client_.has_stream_to(to) ? nullptr : host_.peer(to);
    if (native_client_.has_stream_to(to) || (peer != nullptr && peer->identified)) {
      return native_client_.send(to, id, request);
    }
    host_.connect(to, [this, to](const Result<PeerId>& outcome) { on_connected(to, outcome); });
  }
  waiting_[to].emplace_back(id, request);
}

void Network::on_connected(const PeerId& peer, const Result<PeerId>& outcome) {
  const auto waiting = waiting_.extract(peer);
  if (!waiting) return;
  for (const auto& [id, request] : waiting.mapped()) {
    outcome ? native_client_.send(peer, id, request) : dht_.on_failure(peer, id, outcome.error());
  }
}

bool Network::has_heard(const PeerId& peer, dht::Instant since) const {
  const net::PeerInfo* info = host_.peer(peer);
  return info != nullptr && info->last_heard >= since;
}

void Network::hang_up(const PeerId& peer, bool is_silent) {
  waiting_.erase(peer);
  native_client_.drop(peer);
  if (is_silent) host_.disconnect(peer);
}

void Network::dial_seed(std::size_t index, std::function<void(Result<PeerId>)> done) {
  host_.connect(seeds_[index], [this, index, done = std::move(done)](Result<PeerId> peer) {
    const bool has_our_identity = !peer && peer.error().code == ErrorCode::invalid_argument;
    done(has_our_identity && is_ours(seeds_[index]) ? host_.id() : std::move(peer));
  });
}

/// Only the port is compared, since the host may be any name or forwarded address of this machine.
bool Network::is_ours(const net::Multiaddr& address) const {
  const auto target = address.tcp();
  return target && std::ranges::any_of(host_.addresses(), [&](const net::Multiaddr& own) {
           return own.tcp() && own.tcp()->port == target->port;
         });
}

}  // namespace hivekad::node
