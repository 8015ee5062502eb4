#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>

#include <hivekad/peer_id.hpp>

#include "core/errors.hpp"

namespace hivekad::node {

/// Bounds the memory of the requests that are arriving, waiting or being handled on one node.
class RequestBudget {
 public:
  static constexpr std::uint64_t kMaxBytes = std::uint64_t{2} << 30;
  static constexpr std::uint64_t kMaxBytesOfPeer = kMaxBytes / 2;

  /// Gives the bytes back when its last copy goes, which has to be on the loop.
  using Share = std::shared_ptr<void>;

  /// A request that is alone is always let in, so that an endpoint's own limit may be higher.
  Result<Share> take(const PeerId& peer, std::uint64_t bytes) {
    const auto known = ledger_->of_peer.find(peer);
    const std::uint64_t theirs = known == ledger_->of_peer.end() ? 0 : known->second;
    if (ledger_->total > 0 && ledger_->total + bytes > kMaxBytes) {
      return fail(ErrorCode::refused, "{} bytes of requests under way are over the limit of {}",
                  ledger_->total + bytes, kMaxBytes);
    }
    if (theirs > 0 && theirs + bytes > kMaxBytesOfPeer) {
      return fail(ErrorCode::refused,
                  "{} bytes of one peer's requests under way are over the limit of {}",
                  theirs + bytes, kMaxBytesOfPeer);
    }
    ledger_->total += bytes;
    ledger_->of_peer[peer] += bytes;
    return Share(nullptr, [ledger = ledger_, peer, bytes](void* /*nothing*/) {
      ledger->total -= bytes;
      ledger->of_peer[peer] -= bytes;
      if (ledger->of_peer[peer] == 0) ledger->of_peer.erase(peer);
    });
  }

 private:
  struct Ledger {
    std::uint64_t total = 0;
    std::unordered_map<PeerId, std::uint64_t> of_peer;
  };

  // Shared, since a handler may outlast its node.
  std::shared_ptr<Ledger> ledger_ = std::make_shared<Ledger>();
};

}  // namespace hivekad::node
