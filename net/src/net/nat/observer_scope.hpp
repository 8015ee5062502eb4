#pragma once

#include <span>

#include "net/peer_info.hpp"

// Decides how much a peer's dial-back proves about our reachability. These rules do no I/O.

namespace hivekad::net {

/// Where a peer is relative to us, from the least to the most informative. A neighbour's success
/// does not show that outsiders can reach us, so only the peers of the highest scope are asked.
enum class ObserverScope {
  none,        ///< On this machine, behind a relay, or it does not say how it sees us.
  neighbour,   ///< It sees a private address of this machine.
  beyond_nat,  ///< It sees another private address.
  internet,    ///< It sees a public address.
};

/// Whether the peer could tell anything at all, whatever our addresses are.
inline bool is_elsewhere(const PeerInfo& peer) {
  const Multiaddr& observed = peer.identity.observed_address;
  return peer.link == Link::network && !peer.remote_address.is_circuit() &&
         !observed.ip().empty() && !observed.is_circuit() &&
         observed.ip() != peer.remote_address.ip();
}

/// `interfaces` are the addresses of this machine.
inline ObserverScope scope_of(const PeerInfo& peer, std::span<const Multiaddr> interfaces) {
  if (!is_elsewhere(peer)) return ObserverScope::none;
  const Multiaddr& observed = peer.identity.observed_address;
  if (!observed.is_private()) return ObserverScope::internet;
  return has_ip(interfaces, observed) ? ObserverScope::neighbour : ObserverScope::beyond_nat;
}

/// A peer dials only the IP address that it sees. Its failure means nothing if we accept
/// connections somewhere else: on another interface, or at an address that the user announced.
inline bool failure_counts(const Multiaddr& observed, std::span<const Multiaddr> ours,
                           bool are_announced, std::span<const Multiaddr> interfaces) {
  return has_ip(ours, observed) || (!are_announced && !has_ip(interfaces, observed));
}

}  // namespace hivekad::net
