#pragma once

#include <cstddef>
#include <optional>

#include <hivekad/id.hpp>
#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>
#include <hivekad/time.hpp>

namespace hivekad {

/// One request that a lookup sent to a peer, and its outcome. See GetOptions::trace.
struct Hop {
  Id key;
  PeerId peer_id;
  Id node_id;
  /// 1 for a peer from the routing table, 2 for one that such a peer named, and so on.
  std::size_t depth = 1;
  /// The time from the start of the call to the request, and from the request to its outcome.
  Duration asked_after{};
  Duration took{};
  /// `cancelled` if the lookup ended without waiting for this peer.
  std::optional<Error> error;
  std::size_t records = 0;
  /// How many contacts in the reply were new to the lookup.
  std::size_t new_contacts = 0;
  /// How many leading bits the peer's node id has in common with the key. More is nearer.
  std::size_t shared_bits = 0;
};

}  // namespace hivekad
