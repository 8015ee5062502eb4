#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/peer_id.hpp>

#include "net/address_book.hpp"
#include "net/multiaddr.hpp"

namespace hivekad::net {

/// What a peer says of itself through identify. The texts are the peer's own, and not escaped.
struct IdentifyInfo {
  std::string agent;
  std::vector<std::string> protocols;
  std::vector<Multiaddr> listen_addresses;
  /// The asker's address, as the answering side sees it.
  Multiaddr observed_address;
};

/// A connected peer.
struct PeerInfo {
  PeerId id;
  /// The far end of the connection that new streams use.
  Multiaddr remote_address;
  Link link = Link::network;
  /// Whether that connection is a direct one that took the place of a relayed one.
  bool is_punched = false;
  /// Whether it has dialled us directly since it became connected.
  bool has_dialled_us = false;
  /// When bytes last came from it, on any connection.
  std::chrono::steady_clock::time_point last_heard;
  /// Whether identify is over. Until then, and if it failed, `identity` has only what the handshake
  /// told.
  bool identified = false;
  /// Its list of protocols also follows what the peer has since accepted and refused.
  IdentifyInfo identity;

  bool supports(std::string_view protocol) const {
    return std::ranges::find(identity.protocols, protocol) != identity.protocols.end();
  }
};

}  // namespace hivekad::net
