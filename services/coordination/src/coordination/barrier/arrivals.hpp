#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include <hivekad/peer_id.hpp>

#include "coordination/barrier/messages.hpp"

// The records of one round of a barrier, and what follows from them.
//
// Each Barrier object has a random number, its life, and a digest is a hash of all ranks' lives.
// Each rank claims one digest, in its arrival or in a later confirmation. A round is complete when
// all ranks claim the digest of the lives that are in the arrivals. That digest covers the reader's
// own life, so a process that died before the reader began cannot have claimed it.

namespace hivekad::coordination {

/// What the arrivals of a complete round say about gathering the next one.
struct Company {
  PeerId first_peer;
  std::optional<GathererAddress> gatherer;
  bool can_all_offer = false;
  /// Only for rank 0, which puts them in each outcome.
  Bytes occupants;
};

/// The latest records that one rank has seen at a round's key. A record that has expired stays,
/// since its rank did enter the round.
class Arrivals {
 public:
  explicit Arrivals(std::int64_t size) : size_(size) {}

  /// Passes over what is not a barrier's.
  void add(const Item& item);
  /// For the records at the key of the large values.
  void add_large_value(const Item& item);

  const Arrival* find(std::int64_t rank) const;
  /// Zero if no record with that subkey has been seen.
  UnixTime expiration_of(std::int64_t subkey) const;
  std::size_t subkeys() const { return expirations_.size(); }
  UnixTime expiration_of_large_value(std::int64_t rank) const;
  /// How many of the arrivals have their values stored apart.
  std::size_t large_values() const;
  /// Whether a rank has arrived whose large value has not been seen.
  bool lacks_values() const;
  /// These two are only for when all ranks have arrived, and no value is lacking.
  std::vector<Value> values() const;
  Company company_of(std::int64_t rank) const;

  /// The outcomes of all runs of this size that have gathered the round.
  const std::map<Digest, Outcome>& outcomes() const { return outcomes_; }
  /// The outcome in which the rank belongs to a process that `run` resumes, unless an arrival of
  /// that run has taken the rank since.
  const Outcome* outcome_to_resume(std::int64_t rank, const LauncherRun& run, Duration ttl) const;

  /// The digest of the present lives, once all ranks have arrived.
  std::optional<Digest> digest() const { return digest_of_first(size_); }
  std::optional<Digest> claim_of(std::int64_t rank) const;
  bool is_claimed(Digest digest) const;
  bool is_complete() const { return is_complete_for(size_); }
  /// Whether no arrival brings a digest, so that every rank has to write a confirmation.
  bool must_all_confirm() const;

  /// Whether some record says that all ranks had claimed the digest.
  bool was_agreed(Digest digest) const {
    return left_.contains(digest) || passed_.contains(digest);
  }
  /// Whether the rank's arrival belongs to a meeting that a later one at this key is replacing.
  bool is_spent(std::int64_t rank) const;
  bool is_any_spent() const;
  /// What an arrival that replaces this rank's has to carry as `passed`.
  std::optional<Digest> passed_by(std::int64_t rank) const;

  /// How many lives have been seen with another size.
  std::size_t lives_of_other_sizes() const { return lives_of_other_sizes_; }
  /// A rank with another size that has renewed its arrival, which an earlier run cannot do.
  std::optional<std::int64_t> live_rank_of_other_size() const { return live_rank_of_other_size_; }

  /// The other ranks that `rank` is waiting for.
  std::vector<std::int64_t> missing_for(std::int64_t rank) const;

 private:
  void add_arrival(std::int64_t rank, Arrival arrival);
  /// Null if it is stored apart, and has not been seen.
  const Value* value_of(std::int64_t rank, const Arrival& arrival) const;
  std::optional<Digest> digest_of_first(std::int64_t size) const;
  bool is_complete_for(std::int64_t size) const;

  std::int64_t size_;
  std::map<std::int64_t, UnixTime> expirations_;
  /// These three are by rank.
  std::map<std::int64_t, Arrival> arrivals_;
  std::map<std::int64_t, Confirmation> confirmations_;
  std::map<std::int64_t, std::pair<UnixTime, LargeValue>> large_values_;
  std::map<Digest, Outcome> outcomes_;
  /// All that were ever seen in Confirmation::has_left and Arrival::passed.
  std::set<Digest> left_;
  std::set<Digest> passed_;
  std::size_t lives_of_other_sizes_ = 0;
  std::optional<std::int64_t> live_rank_of_other_size_;
};

}  // namespace hivekad::coordination
