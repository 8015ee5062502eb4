#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/peer_id.hpp>

namespace hivekad::net {

/// Limits how much of a resource, such as bytes or calls, all peers together may hold. One peer may
/// hold half of the limit.
class Quota {
 public:
  /// Gives the amount back when its last copy goes, which has to be on the loop.
  using Share = std::shared_ptr<void>;

  /// `unit` and `limit_name` are for refusals, as in "9 waiting calls are over max_calls, 8".
  Quota(std::uint64_t limit, std::string unit, std::string limit_name)
      : limit_(limit), unit_(std::move(unit)), limit_name_(std::move(limit_name)) {}

  /// A request that is alone is always let in, however large.
  Result<Share> take(const PeerId& peer, std::uint64_t amount) {
    const auto known = ledger_->of_peer.find(peer);
    const std::uint64_t theirs = known == ledger_->of_peer.end() ? 0 : known->second;
    if (ledger_->total > 0 && ledger_->total + amount > limit_) {
      return fail(ErrorCode::refused, "{} {} are over {}, {}", ledger_->total + amount, unit_,
                  limit_name_, limit_);
    }
    if (theirs > 0 && theirs + amount > (limit_ + 1) / 2) {
      return fail(ErrorCode::refused, "{} {} of one peer are over half of {}, {}", theirs + amount,
                  unit_, limit_name_, limit_);
    }
    ledger_->total += amount;
    ledger_->of_peer[peer] += amount;
    return Share(nullptr, [ledger = ledger_, peer, amount](void* /*nothing*/) {
      ledger->total -= amount;
      const auto entry = ledger->of_peer.try_emplace(peer).first;
      entry->second -= amount;
      if (entry->second == 0) ledger->of_peer.erase(entry);
    });
  }

 private:
  struct Ledger {
    std::uint64_t total = 0;
    std::unordered_map<PeerId, std::uint64_t> of_peer;
  };

  std::uint64_t limit_;
  std::string unit_;
  std::string limit_name_;
  // Shared, since a handler may outlast its node.
  std::shared_ptr<Ledger> ledger_ = std::make_shared<Ledger>();
};

}  // namespace hivekad::net
