#include "dht/upkeep/leases.hpp"

#include <algorithm>

#include "dht/records/outrank.hpp"
#include "dht/validators/tags.hpp"

namespace hivekad::dht {
namespace {

/// So that a renewal may time out, and the next still come before the record lapses.
constexpr int kRenewalsInLifetime = 3;
constexpr int kRetriesInLifetime = 10;
constexpr Duration kLongestRenewalRetry = std::chrono::seconds(10);

WriteOutcome ended() {
  return {.error = Error{ErrorCode::cancelled, "the lease has ended"}};
}

/// A write that was cut short may have reached holders all the same.
bool may_be_held(const WriteOutcome& outcome) {
  return !outcome.error || outcome.error->code == ErrorCode::timed_out ||
         outcome.error->code == ErrorCode::cancelled;
}

}  // namespace

Leases::~Leases() {
  for (const auto& [id, lease] : leases_) {
    for (const auto& done : lease.close_waiters) done();
  }
}

void Leases::keep(LeaseId id, Terms&& terms, Duration timeout, const std::stop_token& stop) {
  Lease& lease = leases_.try_emplace(id, std::move(terms), context_.schedule).first->second;
  lease.slot = slot_of(lease.terms.record.subkey).value();
  index_.emplace(lease.terms.record.key, lease.slot, id);
  renew(id, timeout, stop);
}

void Leases::update(LeaseId id, std::string value, Duration timeout, Handler done,
                    const std::stop_token& stop) {
  Lease* lease = find(id);
  if (lease == nullptr || lease->is_closed) return done(ended());
  Record record{lease->terms.record.key, lease->terms.record.subkey, std::move(value),
                lease->terms.next_expiration()};
  const bool replace = lease->written && lease->written->ends() >= record.expiration;
  auto signed_record = context_.config.sign(std::move(record));
  if (!signed_record) return done({.error = signed_record.error()});
  write(id, std::move(*signed_record), {.replace = replace, .stop = stop}, timeout,
        std::move(done));
}

void Leases::close(LeaseId id, std::function<void()> done) {
  Lease* lease = find(id);
  if (lease == nullptr) return done();
  lease->is_closed = true;
  lease->next_write.cancel();
  lease->close_waiters.push_back(std::move(done));
  if (lease->writes_under_way == 0) remove(id);
}

void Leases::close_all(std::function<void()> done) {
  if (leases_.empty()) return done();
  on_all_closed_ = std::move(done);
  std::vector<LeaseId> ids;
  ids.reserve(leases_.size());
  for (const auto& [id, lease] : leases_) ids.push_back(id);
  for (const LeaseId id : ids) close(id, [] {});
}

WriteHandler Leases::follow(const std::vector<Slot>& slots, WriteHandler done) {
  std::vector<LeaseId> followers;
  for (const Slot& slot : slots) {
    for (const LeaseId id : leases_in(slot)) {
      ++find(id)->writes_under_way;
      followers.push_back(id);
    }
  }
  if (followers.empty()) return done;
  return [this, followers, began = context_.environment.now(),
          done = std::move(done)](std::vector<WriteOutcome> outcomes) {
    for (const LeaseId id : followers) {
      const Lease* lease = find(id);
      if (lease == nullptr) continue;
      const Record& ours = lease->terms.record;
      WriteOutcome latest{.error = Error{ErrorCode::refused, "nothing was stored"}};
      for (const WriteOutcome& outcome : outcomes) {
        const Record& record = outcome.record;
        if (outcome.error || record.key != ours.key) continue;
        const bool removes_all =
            record.is_removal() && record.is_plain() && !has_owner(ours.subkey);
        if (removes_all || slot_of(record.subkey).value() == lease->slot) latest = outcome;
      }
      on_written(id, latest, began);
    }
    done(std::move(outcomes));
  };
}

Leases::Lease* Leases::find(LeaseId id) {
  const auto found = leases_.find(id);
  return found == leases_.end() ? nullptr : &found->second;
}

std::vector<LeaseId> Leases::leases_in(const Slot& slot) const {
  std::vector<LeaseId> ids;
  const auto& [key, name] = slot;
  for (auto entry = index_.lower_bound({key, name.value_or(""), 0}); entry != index_.end();
       ++entry) {
    const auto& [its_key, its_name, id] = *entry;
    if (its_key != key || (name && its_name != *name)) break;
    ids.push_back(id);
  }
  return ids;
}

void Leases::renew(LeaseId id, Duration timeout, const std::stop_token& stop) {
  Lease& lease = leases_.at(id);
  // The end of that write plans the next.
  if (lease.writes_under_way > 0) return;
  Result<Record> record = lease.terms.record;
  record->expiration = lease.terms.next_expiration();
  // The user has stored a value with a longer life, which stands until that is nearly over.
  const bool is_outlived = lease.written && lease.written->ends() >= record->expiration;
  record = is_outlived ? *lease.written : context_.config.sign(std::move(*record));
  const Handler tell = lease.terms.on_outcome;
  if (record) return write(id, std::move(*record), {.stop = stop}, timeout, tell);
  tell({.error = record.error()});
  end(id);
}

void Leases::write(LeaseId id, Record record, const StorePlan& plan, Duration timeout,
                   Handler done) {
  ++leases_.at(id).writes_under_way;
  auto on_outcome = [this, id, began = context_.environment.now(),
                     done = std::move(done)](const std::vector<WriteOutcome>& outcomes) {
    done(outcomes[0]);
    on_written(id, outcomes[0], began);
  };
  store(queries_, {std::move(record)}, plan, timeout, std::move(on_outcome));
}

void Leases::on_written(LeaseId id, const WriteOutcome& outcome, Instant began) {
  Lease* lease = find(id);
  if (lease == nullptr) return;
  --lease->writes_under_way;
  const Record& record = outcome.record;
  if (!outcome.error && record.is_removal()) return end(id);
  if (may_be_held(outcome) &&
      (!lease->written || record.expiration >= lease->written->expiration)) {
    lease->written = record;
    // Not only on success, or the next renewal would undo a write that had got through.
    lease->terms.record.value = without_signature(record);
  }
  if (!outcome.error && !std::exchange(lease->is_established, true)) {
    for (const LeaseId other : leases_in({record.key, lease->slot})) {
      if (other < id) end(other);
    }
  }
  if (lease->writes_under_way > 0) return;
  if (lease->is_closed || !lease->is_established) {
    lease->is_closed = true;
    return remove(id);
  }

  const Duration ttl = lease->terms.ttl;
  const std::chrono::duration<double> life(record.ends() - context_.environment.unix_now());
  const Duration period = ttl / kRenewalsInLifetime;
  const Duration delay =
      outcome.error ? context_.jittered(std::min(ttl / kRetriesInLifetime, kLongestRenewalRetry))
                    : std::min(context_.jittered(period) - (context_.environment.now() - began),
                               std::chrono::duration_cast<Duration>(life / 2));
  lease->next_write.set(delay, [this, id, period] { renew(id, period); });
}

void Leases::remove(LeaseId id) {
  Lease& lease = leases_.at(id);
  // A stop takes it up again.
  if (lease.is_being_removed || queries_.is_aborting()) return;
  if (!lease.written || lease.terms.lingers) return end(id);
  lease.is_being_removed = true;
  // Just after our own record, so that a successor's beats it.
  Record removal = context_.config.sign(removal_of(*lease.written)).value();
  dht::write(queries_, {std::move(removal)}, context_.config.request_timeout,
             [this, id](const std::vector<WriteOutcome>& /*outcomes*/) {
               if (Lease* closing = find(id)) closing->is_being_removed = false;
               if (!queries_.is_aborting()) end(id);
             });
}

void Leases::end(LeaseId id) {
  const auto gone = leases_.extract(id);
  if (!gone) return;
  const Lease& lease = gone.mapped();
  index_.erase({lease.terms.record.key, lease.slot, id});
  if (lease.is_established && !lease.is_closed) lease.terms.on_outcome(ended());
  for (const auto& done : lease.close_waiters) done();
  if (leases_.empty() && on_all_closed_) std::exchange(on_all_closed_, nullptr)();
}

}  // namespace hivekad::dht
