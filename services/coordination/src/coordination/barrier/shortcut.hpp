#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "coordination/barrier/arrivals.hpp"
#include "coordination/barrier/gatherer.hpp"

namespace hivekad::coordination {

/// One rank's way to the gatherer. The ranks take it only once all have said in their arrivals that
/// they can, so a gatherer that is far away or behind NAT delays nobody.
class Shortcut {
 public:
  Shortcut(Transport& transport, const BarrierOptions& options)
      : transport_(transport), options_(options) {}

  /// Makes rank 0 take offers, and gives the address for its arrivals.
  std::optional<GathererAddress> serve();
  /// After a round that was passed through the DHT.
  void adopt(Company company);

  /// Whether the gatherer has answered this rank, and quickly.
  bool is_usable() const { return company_.gatherer && (gatherer_ || link_->is_near); }
  /// Whether the other ranks will offer their values in the next round.
  bool is_agreed() const { return company_.can_all_offer; }

  /// Gives the values of all ranks, or nothing if the round was dismissed. After an error, the
  /// round may have been gathered all the same.
  Task<Result<std::optional<std::vector<Value>>>> offer(Offer offer, WaitOptions wait);
  /// Tells the gatherer not to wait for this rank, which also tests the link to it.
  void decline(std::uint64_t round);

 private:
  struct Link {
    bool is_near = false;
    bool is_being_tested = false;
    unsigned failures = 0;
    Instant next_test;
  };

  Task<Result<Value>> call(const Offer& offer, const WaitOptions& wait);

  Transport& transport_;
  const BarrierOptions& options_;
  Company company_;
  // The handler and the calls of decline() hold these weakly, since they may outlast this object.
  std::shared_ptr<Gatherer> gatherer_;
  std::shared_ptr<Link> link_ = std::make_shared<Link>();
  std::int64_t gatherer_id_ = 0;
};

}  // namespace hivekad::coordination
