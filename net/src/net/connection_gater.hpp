#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <unordered_set>

#include <hivekad/peer_id.hpp>

#include "core/keys.hpp"
#include "core/swarm_key.hpp"

namespace hivekad::net {

/// Decides which peers a host talks to. The default allows anybody. Copies are cheap.
struct ConnectionGater {
  /// If set, every connection runs under this key, relayed ones too.
  std::optional<SwarmKey> swarm_key;
  /// If set, only these peers and their ephemeral identities are let in, and only these peers are
  /// dialled.
  std::shared_ptr<const std::unordered_set<PeerId>> allowed;
  /// The node's own identity, which is always allowed. A host with this gater and a different key
  /// is an ephemeral identity of the node: it lives for one check, and `member` vouches for it.
  std::optional<PrivateKey> member;

  bool allows(const PeerId& peer) const;
  /// Whether a connected peer may use the protocol. An ephemeral identity may use only those that
  /// the checks need, and none of the DHT's.
  bool may_use(const PeerId& peer, std::string_view protocol) const;
};

}  // namespace hivekad::net
