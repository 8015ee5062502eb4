#include "coordination/barrier/arrivals.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include <hivekad/id.hpp>

#include "service/shapes.hpp"

namespace hivekad::coordination {
namespace {

Value to_value(const std::optional<Digest>& digest) {
  return digest ? Value(*digest) : Value();
}

std::optional<Digest> to_digest(const Value& value) {
  const auto* digest = value.get_if<Digest>();
  return digest == nullptr ? std::nullopt : std::optional(*digest);
}

std::optional<Arrival> to_arrival(const Value& record) {
  const auto fields =
      service::shaped<std::int64_t, Bytes, Value, Life, Value, Value, std::string, std::int64_t>(
          record);
  if (!fields) return std::nullopt;
  const auto& [size, peer, value, life, digest, passed, run, restarts] = *fields;
  return Arrival{size, peer, value, life, to_digest(digest), to_digest(passed), {run, restarts}};
}

/// The first 63 bits of the list's key id.
Digest hash_of(List lives) {
  const Id id = Id::of(std::move(lives));
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < sizeof bits; ++i) bits = bits << 8 | id.octets[i];
  return static_cast<Digest>(bits >> 1);
}

}  // namespace

Value Arrival::encode() const {
  return List{size, peer, value, life, to_value(digest), to_value(passed), run.id, run.restarts};
}

void Arrivals::add(const Item& item) {
  const auto* subkey = item.subkey.get_if<std::int64_t>();
  if (subkey == nullptr || item.expiration <= expiration_of(*subkey)) return;
  if (*subkey >= 0) {
    auto arrival = to_arrival(item.value);
    if (!arrival || *subkey >= arrival->size) return;
    add_arrival(*subkey, std::move(*arrival));
  } else {
    const auto fields = service::shaped<Life, Digest, bool>(item.value);
    if (!fields) return;
    const auto& [life, digest, has_left] = *fields;
    confirmations_[-1 - *subkey] = {life, digest, has_left};
    if (has_left) left_.insert(digest);
  }
  expirations_[*subkey] = item.expiration;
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

std::vector<Value> Arrivals::values() const {
  std::vector<Value> values;
  values.reserve(size_);
  for (std::int64_t rank = 0; rank < size_; ++rank) values.push_back(arrivals_.at(rank).value);
  return values;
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
  return missing;
}

}  // namespace hivekad::coordination
