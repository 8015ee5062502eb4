#include "dht/upkeep/leases.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::dht {
namespace {

/// So that a renewal may time out, and the next still come before the record lapses.
constexpr int kRenewalsInLifetime = 3;
constexpr int kRetriesInLifetime = 10;
constexpr Duration kLongestRetry = std::chrono::seconds(10);

}  // namespace

void Leases::keep(Terms terms, Duration timeout) {
  renew(leases_.emplace(leases_.end(), std::move(terms), searches_.context.schedule), timeout);
}

void Leases::renew(std::list<Lease>::iterator lease, Duration timeout) {
  auto record = is_stopped_ ? std::nullopt : lease->terms.renew();
  if (!record) {
    leases_.erase(lease);
    return;
  }
  Context& context = searches_.context;
  const auto on_written = [this, &context, lease,
                           began = context.environment.now()](std::vector<WriteOutcome> outcomes) {
    const Duration period = lease->terms.ttl / kRenewalsInLifetime;
    const Duration delay =
        outcomes[0].error
            ? context.jittered(std::min(lease->terms.ttl / kRetriesInLifetime, kLongestRetry))
            : context.jittered(period) - (context.environment.now() - began);
    lease->next_write.set(delay, [this, lease, period] { renew(lease, period); });
    lease->terms.on_outcome(std::move(outcomes[0]));
  };
  write(searches_, {std::move(*record)}, timeout, on_written);
}

}  // namespace hivekad::dht
