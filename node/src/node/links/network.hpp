#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "dht/dht.hpp"
#include "net/host.hpp"
#include "net/rpc/bulk_client.hpp"
#include "net/rpc/session.hpp"
#include "net/search/peer_routing.hpp"
#include "node/disk_thread.hpp"
#include "node/links/identity_check.hpp"
#include "node/links/native_server.hpp"
#include "node/links/stock_exchange.hpp"
#include "node/links/stock_server.hpp"
#include "node/setup.hpp"

namespace hivekad::node {

/// The DHT's environment on real sockets and clocks. It picks the dialect for each peer.
class Network : public dht::Environment {
 public:
  /// It keeps `dht` for later, so that may be constructed after this. `on_remote_swarm` is called
  /// once, when we first have a request for a peer beyond loopback.
  Network(net::Loop& loop, net::Host& host, net::Router& router, dht::Dht& dht,
          net::MemoryBudget& budget, const Setup& setup, net::Task on_remote_swarm);

  /// The connected peers that speak our own dialect.
  std::vector<PeerId> native_peers() const;
  std::uint64_t answers_cut() const { return stock_server_ ? stock_server_->answers_cut() : 0; }
  /// Whether the book should keep the peer's addresses.
  bool is_wanted(const PeerId& peer) const { return peer_routing_.is_wanted(peer); }

  /// Makes this node known to those who will be asked for its addresses, now or once it has peers.
  void be_findable();
  /// Notes where a peer of the swarm is, which may lead to `on_remote_swarm`.
  void note_whereabouts(const net::PeerInfo& peer);

  /// Sends one request of the caller's own, which the DHT does not hear of. It goes the way that
  /// the DHT's would. The result cancels it.
  net::Task ask(const PeerId& to, dht::Request::Body body, net::Received<dht::Reply> done);

  /// Closes the host while all that it calls back into is still there. Nothing is sent after that.
  void close();

  // The host's events.
  void on_identified(const net::PeerInfo& peer);
  void on_addresses_changed();
  void on_disconnected(const PeerId& peer, net::Disconnect how);
  void find_addresses(const PeerId& peer, net::PeerRouting::Found done);

  Instant now() const override { return net::Clock::now(); }
  UnixTime unix_now() const override { return hivekad::unix_now(); }
  void wake_at(Instant when) override;
  void offload(net::Task work, net::Task done) override {
    disk_thread_.run(std::move(work), std::move(done));
  }
  void send(const PeerId& to, dht::RequestId id, const dht::Request& request) override;
  bool push(const PeerId& to, const dht::Notification& notification) override {
    return native_server_.push(to, notification);
  }
  void cancel(const PeerId& to, dht::RequestId id) override;
  bool knows_bulk(const PeerId& peer) const override;
  std::uint64_t bytes_moved(const PeerId& peer) const override { return host_.bytes_moved(peer); }
  bool has_heard(const PeerId& peer, Instant since) const override;
  void hang_up(const PeerId& peer, bool is_silent) override;
  std::uint64_t subnet_of(const PeerId& peer) const override;
  bool is_short_of_connections() const override;
  bool has_settled_addresses() const override {
    return !may_listen_everywhere_ || has_remote_swarm_;
  }
  void dial_seed(std::size_t index, std::function<void(Result<PeerId>)> done) override;

 private:
  using Waiting = std::vector<std::pair<dht::RequestId, dht::Request>>;

  net::SessionClient::Protocol native_protocol(std::string_view name);
  void on_connected(const PeerId& peer, const Result<PeerId>& outcome);
  void send_connected(const PeerId& to, dht::RequestId id, const dht::Request& request);
  void send_native(const PeerId& to, dht::RequestId id, const dht::Request& request);
  Result<> on_native_message(const PeerId& peer, net::Link link, std::string_view message);
  void on_outcome(const PeerId& peer, dht::RequestId id, Result<dht::Reply> reply);
  void on_stock_outcome(const PeerId& peer, dht::RequestId id, Result<dht::Reply> reply);
  void advertise();

  net::Loop& loop_;
  net::Host& host_;
  dht::Dht& dht_;
  const std::vector<net::Multiaddr> seeds_;
  const Duration request_timeout_;
  /// As Host::connect's `enough`. A holder always waits for identify, since the peer would
  /// otherwise name it to others before it had its addresses.
  const std::string_view early_protocol_;
  const bool may_listen_everywhere_;
  const net::HostOptions stranger_options_;
  net::Timer wake_up_;
  DiskThread disk_thread_;
  NativeServer native_server_;
  net::SessionClient native_sessions_;
  net::BulkClient bulk_requests_;
  std::optional<StockServer> stock_server_;
  std::map<std::pair<PeerId, dht::RequestId>, StockExchange> stock_exchanges_;
  net::PeerRouting peer_routing_;
  net::Timer next_advertisement_;
  std::list<std::optional<IdentityCheck>> identity_checks_;
  /// Requests for peers whose dialect we will know once they are connected.
  std::unordered_map<PeerId, Waiting> waiting_;
  /// The requests of ask(). The DHT counts its own up from 1, so these count down.
  std::map<std::pair<PeerId, dht::RequestId>, net::Received<dht::Reply>> asked_;
  dht::RequestId last_asked_ = INT64_MAX;
  net::Deferred on_remote_swarm_;
  bool has_remote_swarm_ = false;
  bool is_identity_ours_;
  bool has_met_stock_peer_ = false;
  bool wants_finding_ = false;
  bool is_closed_ = false;
  net::Lifetime lifetime_;
};

}  // namespace hivekad::node
