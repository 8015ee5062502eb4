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
#include "net/search/address_search.hpp"
#include "node/disk_thread.hpp"
#include "node/links/identity_check.hpp"
#include "node/links/native_client.hpp"
#include "node/links/native_server.hpp"
#include "node/links/stock_exchange.hpp"
#include "node/links/stock_server.hpp"
#include "node/setup.hpp"

namespace hivekad::node {

/// The DHT's environment on real sockets and clocks. It picks the dialect for each peer.
class Network : public dht::Environment {
 public:
  /// It keeps `dht` for later, so that may be constructed after this.
  Network(net::Loop& loop, net::Host& host, dht::Dht& dht, MemoryBudget& budget,
          const Setup& setup);

  /// The connected peers that speak our own dialect.
  std::vector<PeerId> native_peers() const;
  std::uint64_t answers_cut() const { return stock_server_ ? stock_server_->answers_cut() : 0; }
  /// Whether the book should keep the peer's addresses.
  bool is_wanted(const PeerId& peer) const { return address_search_.is_wanted(peer); }

  /// Makes this node known to those who will be asked for its addresses, now or once it has peers.
  void be_findable();

  /// Closes the host while all that it calls back into is still there. Nothing is sent after that.
  void close();

  // The host's events.
  void on_identified(const net::PeerInfo& peer);
  void on_disconnected(const PeerId& peer, net::Disconnect how);
  void find_addresses(const PeerId& peer, net::AddressSearch::Found done);

  dht::Instant now() const override { return net::Clock::now(); }
  UnixTime unix_now() const override { return hivekad::unix_now(); }
  void wake_at(dht::Instant when) override;
  void offload(net::Task work, net::Task done) override {
    disk_thread_.run(std::move(work), std::move(done));
  }
  void send(const PeerId& to, dht::RequestId id, const dht::Request& request) override;
  bool push(const PeerId& to, const dht::Notice& notice) override {
    return native_server_.push(to, notice);
  }
  bool has_heard(const PeerId& peer, dht::Instant since) const override;
  void hang_up(const PeerId& peer, bool is_silent) override;
  std::uint64_t subnet_of(const PeerId& peer) const override;
  bool is_short_of_connections() const override;
  void dial_seed(std::size_t index, std::function<void(Result<PeerId>)> done) override;

 private:
  using Waiting = std::vector<std::pair<dht::RequestId, dht::Request>>;

  void on_connected(const PeerId& peer, const Result<PeerId>& outcome);
  void send_connected(const PeerId& to, dht::RequestId id, const dht::Request& request);
  void on_stock_outcome(const PeerId& peer, dht::RequestId id, Result<dht::Reply> reply);
  void advertise();

  net::Loop& loop_;
  net::Host& host_;
  dht::Dht& dht_;
  const std::vector<net::Multiaddr> seeds_;
  const Duration request_timeout_;
  const net::HostOptions stranger_options_;
  net::Timer wake_up_;
  DiskThread disk_thread_;
  NativeServer native_server_;
  NativeClient native_client_;
  std::optional<StockServer> stock_server_;
  std::map<std::pair<PeerId, dht::RequestId>, StockExchange> stock_exchanges_;
  net::AddressSearch address_search_;
  net::Timer next_advertisement_;
  std::list<std::optional<IdentityCheck>> identity_checks_;
  /// Requests for peers whose dialect we will know once they are connected.
  std::unordered_map<PeerId, Waiting> waiting_;
  bool is_identity_ours_;
  bool has_met_stock_peer_ = false;
  bool wants_finding_ = false;
  bool is_closed_ = false;
};

}  // namespace hivekad::node
