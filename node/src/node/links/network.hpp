#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "dht/dht.hpp"
#include "net/host.hpp"
#include "node/links/native_client.hpp"
#include "node/links/native_server.hpp"

namespace hivekad::node {

/// The DHT's environment on real sockets and clocks. It picks the dialect for each peer.
class Network : public dht::Environment {
 public:
  /// It keeps `dht` for later, so that may be constructed after this.
  Network(net::Loop& loop, net::Host& host, dht::Dht& dht, std::vector<net::Multiaddr> seeds,
          std::size_t max_message_bytes);

  /// The connected peers that speak our own dialect.
  std::vector<PeerId> native_peers() const;

  /// Closes the host while all that it calls back into is still there. Nothing is sent after that.
  void close();

  dht::Instant now() const override { return net::Clock::now(); }
  UnixTime unix_now() const override { return hivekad::unix_now(); }
  void wake_at(dht::Instant when) override;
  void send(const PeerId& to, dht::RequestId id, const dht::Request& request) override;
  bool has_heard(const PeerId& peer, dht::Instant since) const override;
  void hang_up(const PeerId& peer, bool is_silent) override;
  void dial_seed(std::size_t index, std::function<void(Result<PeerId>)> done) override;

 private:
  using Waiting = std::vector<std::pair<dht::RequestId, dht::Request>>;

  void on_connected(const PeerId& peer, const Result<PeerId>& outcome);
  bool is_ours(const net::Multiaddr& address) const;

  net::Host& host_;
  dht::Dht& dht_;
  std::vector<net::Multiaddr> seeds_;
  net::Timer wake_up_;
  NativeServer native_server_;
  NativeClient native_client_;
  /// Requests for peers whose dialect we will know once they are connected.
  std::unordered_map<PeerId, Waiting> waiting_;
  bool is_closed_ = false;
};

}  // namespace hivekad::node
