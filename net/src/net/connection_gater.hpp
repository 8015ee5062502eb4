#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <unordered_set>

#include <hivekad/peer_id.hpp>

#include "core/keys.hpp"
#include "core/swarm_key.hpp"

namespace hivekad::net {

/// Whom a host talks to. The default is anybody. Copies are cheap.
struct ConnectionGater {
  /// If set, every connection runs under this key, relayed ones too.
  std::optional<SwarmKey> swarm_key;
  /// If set, only these peers and their ephemeral identities are let in, and only these peers are
  /// dialled.
  std::shared_ptr<const std::unordered_set<PeerId>> allowed;
  /// The node's own identity, which is always allowed. A host with these settings and another key
  /// is its ephemeral identity: a throwaway identity for one check, which this one vouches for.
  std::optional<PrivateKey> member;

  bool allows(const PeerId& peer) const;
  /// For a connected peer. An ephemeral identity gets only what the checks need, and nothing of the
  /// DHT.
  bool may_use(const PeerId& peer, std::string_view protocol) const;
};

}  // namespace hivekad::net
