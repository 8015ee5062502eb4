#include "coordination/barrier/arrivals.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/id.hpp>

namespace hivekad::coordination {
namespace {

/// The first 63 bits of the list's key id.
Digest hash_of(List lives) {
  const Id id = Id::of(std::move(lives));
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < sizeof bits; ++i) bits = bits << 8 | id.octets[i];
  return static_cast<Digest>(bits >> 1);
}

}  // namespace

void Arrivals::add(const Item& item) {
  const auto* subkey = item.subkey.get_if<std::int64_t>();
  if (subkey == nullptr) {
    if (auto outcome = Outcome::decode(item, size_)) {
      const Digest digest = outcome->digest;
      outcomes_[digest] = std::move(*outcome);
    }
    return;
  }
  if (item.expiration <= expiration_of(*subkey)) return;
  if (*subkey >= 0) {
    auto arrival = Arrival::decode(item.value);
    if (!arrival || *subkey >= arrival->size) return;
    add_arrival(*subkey, std::move(*arrival));
  } else {
    const auto confirmation = Confirmation::decode(item.value);
    if (!confirmation) return;
    confirmations_[-1 - *subkey] = *confirmation;
    if (confirmation->has_left) left_.insert(confirmation->digest);
  }
  expirations_[*subkey] = item.expiration;
}

void Arrivals::add_large_value(const Item& item) {
  const auto* rank = item.subkey.get_if<std::int64_t>();
  if (rank == nullptr || item.expiration <= expiration_of_large_value(*rank)) return;
  if (auto large = LargeValue::decode(item.value)) {
    large_values_[*rank] = {item.expiration, std::move(*large)};
  }
}

void Arrivals::add_arrival(std::int64_t rank, Arrival arrival) {
  if (arrival.passed) passed_.insert(*arrival.passed);
  if (live_rank_of_other_size_ == rank) live_rank_of_other_size_.reset();
  if (arrival.size != size_) {
    const Arrival* old = find(rank);
    if (old != nullptr && old->life == arrival.life) {
      live_rank_of_other_size_ = rank;
    } else {
      ++lives_of_other_sizes_;
    }
  }
  arrivals_[rank] = std::move(arrival);
}

const Arrival* Arrivals::find(std::int64_t rank) const {
  const auto found = arrivals_.find(rank);
  return found == arrivals_.end() ? nullptr : &found->second;
}

UnixTime Arrivals::expiration_of(std::int64_t subkey) const {
  const auto found = expirations_.find(subkey);
  return found == expirations_.end() ? 0 : found->second;
}

UnixTime Arrivals::expiration_of_large_value(std::int64_t rank) const {
  const auto found = large_values_.find(rank);
  return found == large_values_.end() ? 0 : found->second.first;
}

std::size_t Arrivals::large_values() const {
  return std::ranges::count_if(
      arrivals_, [this](const auto& entry) { return entry.first < size_ && !entry.second.value; });
}

const Value* Arrivals::value_of(std::int64_t rank, const Arrival& arrival) const {
  if (arrival.value) return &*arrival.value;
  const auto found = large_values_.find(rank);
  if (found == large_values_.end()) return nullptr;
  const LargeValue& large = found->second.second;
  return large.life == arrival.life ? &large.value : nullptr;
}

bool Arrivals::lacks_values() const {
  return std::ranges::any_of(arrivals_, [this](const auto& entry) {
    return entry.first < size_ && value_of(entry.first, entry.second) == nullptr;
  });
}

std::vector<Value> Arrivals::values() const {
  std::vector<Value> values;
  values.reserve(size_);
  for (std::int64_t rank = 0; rank < size_; ++rank) {
    values.push_back(*value_of(rank, arrivals_.at(rank)));
  }
  return values;
}

Company Arrivals::company_of(std::int64_t rank) const {
  const Arrival& first = arrivals_.at(0);
  const auto peer = PeerId::from_bytes(first.peer.str());
  if (!peer || !first.gatherer) return {};
  Company company{*peer, first.gatherer, true};
  std::vector<Occupant> occupants;
  for (std::int64_t other = 0; other < size_; ++other) {
    const Arrival& arrival = arrivals_.at(other);
    company.can_all_offer = company.can_all_offer && arrival.can_offer;
    if (rank == 0) occupants.push_back({arrival.life, arrival.peer, arrival.run});
  }
  company.occupants = encode_occupants(occupants);
  return company;
}

const Outcome* Arrivals::outcome_to_resume(std::int64_t rank, const LauncherRun& run,
                                           Duration ttl) const {
  const Outcome* latest = nullptr;
  for (const auto& [digest, outcome] : outcomes_) {
    const bool is_later = latest == nullptr || outcome.stored_at > latest->stored_at;
    if (is_later && run.resumes(outcome.occupants[rank].run)) latest = &outcome;
  }
  const Arrival* arrival = find(rank);
  if (latest == nullptr || arrival == nullptr || arrival->run.id != run.id) return latest;
  const bool is_of_later_use = arrival->life != latest->occupants[rank].life &&
                               expiration_of(rank) - to_seconds(ttl) > latest->stored_at;
  return run.resumes(arrival->run) && !is_of_later_use ? latest : nullptr;
}

std::optional<Digest> Arrivals::digest_of_first(std::int64_t size) const {
  if (std::ssize(arrivals_) < size) return std::nullopt;
  List lives;
  for (std::int64_t rank = 0; rank < size; ++rank) {
    const Arrival* arrival = find(rank);
    if (arrival == nullptr || arrival->size != size) return std::nullopt;
    lives.emplace_back(arrival->life);
  }
  return hash_of(std::move(lives));
}

std::optional<Digest> Arrivals::claim_of(std::int64_t rank) const {
  const Arrival* arrival = find(rank);
  if (arrival == nullptr) return std::nullopt;
  const auto confirmed = confirmations_.find(rank);
  const bool has_confirmed =
      confirmed != confirmations_.end() && confirmed->second.life == arrival->life;
  return has_confirmed ? confirmed->second.digest : arrival->digest;
}

bool Arrivals::is_claimed(Digest digest) const {
  return std::ranges::any_of(arrivals_,
                             [&](const auto& entry) { return claim_of(entry.first) == digest; });
}

bool Arrivals::is_complete_for(std::int64_t size) const {
  const auto present = digest_of_first(size);
  if (!present) return false;
  for (std::int64_t rank = 0; rank < size; ++rank) {
    if (claim_of(rank) != present) return false;
  }
  return true;
}

bool Arrivals::must_all_confirm() const {
  return std::ranges::none_of(arrivals_,
                              [](const auto& entry) { return entry.second.digest.has_value(); });
}

bool Arrivals::is_spent(std::int64_t rank) const {
  const auto claim = claim_of(rank);
  return claim && passed_.contains(*claim);
}

bool Arrivals::is_any_spent() const {
  return std::ranges::any_of(arrivals_, [this](const auto& entry) {
    return entry.first < size_ && is_spent(entry.first);
  });
}

std::optional<Digest> Arrivals::passed_by(std::int64_t rank) const {
  const Arrival* arrival = find(rank);
  if (arrival == nullptr) return std::nullopt;
  const auto claim = claim_of(rank);
  return claim && (was_agreed(*claim) || is_complete_for(arrival->size)) ? claim : arrival->passed;
}

std::vector<std::int64_t> Arrivals::missing_for(std::int64_t rank) const {
  const auto present = digest();
  const auto ours = claim_of(rank);
  const bool can_confirm = present && !is_any_spent();
  const auto is_there = [&](std::int64_t other) {
    const Arrival* arrival = find(other);
    if (arrival == nullptr || arrival->size != size_ || is_spent(other)) return false;
    const auto theirs = claim_of(other);
    if (!theirs) return !can_confirm;
    return !ours || theirs == ours || theirs == present;
  };
  std::vector<std::int64_t> missing;
  for (std::int64_t other = 0; other < size_; ++other) {
    if (other != rank && !is_there(other)) missing.push_back(other);
  }
  // Large values are fetched only once all have arrived, and nobody confirms without them.
  if (present && lacks_values() && !is_any_spent()) {
    missing.clear();
    for (const auto& [other, arrival] : arrivals_) {
      if (other < size_ && value_of(other, arrival) == nullptr) missing.push_back(other);
    }
  }
  return missing;
}

}  // namespace hivekad::coordination
