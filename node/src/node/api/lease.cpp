#include <mutex>

#include <hivekad/lease.hpp>

#include "node/api/calls.hpp"
#include "node/api/records.hpp"

namespace hivekad {

struct Lease::State {
  std::mutex mutex;
  bool is_cancelled = false;
  StoreResult last;
};

Lease& Lease::operator=(Lease&& other) noexcept {
  const Lease old(std::exchange(state_, std::exchange(other.state_, nullptr)));
  return *this;
}

void Lease::cancel() {
  if (!state_) return;
  const std::lock_guard lock(state_->mutex);
  state_->is_cancelled = true;
}

StoreResult Lease::last_renewal() const {
  if (!state_) return {.error = Error{ErrorCode::cancelled, "there is no lease"}};
  const std::lock_guard lock(state_->mutex);
  return state_->last;
}

void node::keep_alive(const Venue& venue, std::function<Result<Record>()> make_record,
                      const LeaseOptions& options, Done<Result<Lease>> done) {
  if (!venue) return done(venue.error());
  auto first = make_record();
  if (!first) return done(first.error());

  struct Renewals {
    std::shared_ptr<Lease::State> state = std::make_shared<Lease::State>();
    std::optional<Record> first;
    UnixTime expiration = 0;
    Done<Result<Lease>> done;
  };
  const auto renewals =
      std::make_shared<Renewals>(Renewals{.first = std::move(*first), .done = std::move(done)});

  const auto renew = [renewals, make_record = std::move(make_record)]() -> std::optional<Record> {
    // Stamped under the lock, so that whatever is stored after cancel() expires later.
    const std::lock_guard lock(renewals->state->mutex);
    if (renewals->state->is_cancelled) return std::nullopt;
    Record record = renewals->first ? *std::exchange(renewals->first, {}) : make_record().value();
    renewals->expiration = record.expiration;
    return record;
  };
  const auto on_outcome = [renewals](dht::WriteOutcome outcome) {
    const StoreResult result = to_result(std::move(outcome), renewals->expiration);
    {
      const std::lock_guard lock(renewals->state->mutex);
      renewals->state->last = result;
    }
    if (const auto done = std::exchange(renewals->done, nullptr)) {
      Lease lease(renewals->state);
      done(result ? Result<Lease>(std::move(lease)) : *result.error);
    }
  };
  (*venue)->dht().keep_alive({options.ttl, renew, on_outcome}, options.timeout);
}

}  // namespace hivekad
