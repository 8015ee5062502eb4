#pragma once

#include <functional>

#include "net/host.hpp"
#include "net/search/peer_routing.hpp"

namespace hivekad::node {

/// Finds out whether another live node has our identity, as after a key file was copied. Peers
/// would then send each of the two the other's calls. The check uses an ephemeral identity, so that
/// it does not disturb the other node. Where there is an allow list, our identity vouches for it.
/// Destroying the check cancels it, which is safe from inside `done`.
class IdentityCheck {
 public:
  /// `done` gets `local_failure` if such a node exists, or why the seed could not be reached.
  IdentityCheck(net::Loop& loop, const net::Host& ours, const net::Multiaddr& seed,
                const net::HostOptions& options, std::function<void(Result<>)> done);
  IdentityCheck(const IdentityCheck&) = delete;
  IdentityCheck& operator=(const IdentityCheck&) = delete;
  ~IdentityCheck();

 private:
  void on_seed(const Result<PeerId>& seed);
  void on_addresses(const std::vector<net::Multiaddr>& addresses);
  void judge();
  void finish(Result<> outcome);

  const net::Host& ours_;
  std::function<void(Result<>)> done_;
  net::Host probe_host_;
  net::PeerRouting search_;
  net::Timer end_;
  bool is_over_ = false;
};

}  // namespace hivekad::node
