#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include <hivekad/item.hpp>

#include "coordination/launcher_run.hpp"

// The records of one round of a barrier, and what follows from them.
//
// Each Barrier object has a random number, its life, and a digest is a hash of all ranks' lives.
// Each rank claims one digest, in its arrival or in a later confirmation. A round is complete when
// all ranks claim the digest of the lives that are in the arrivals. That digest covers the reader's
// own life, so a process that died before the reader began cannot have claimed it.

namespace hivekad::coordination {

using Life = std::int64_t;
using Digest = std::int64_t;

/// A rank's entry into a round. Its subkey is the rank.
struct Arrival {
  std::int64_t size = 0;
  Bytes peer;
  Value value;
  Life life = 0;
  /// The digest with which the rank left the previous round, if there was one.
  std::optional<Digest> digest;
  /// The digest of an earlier meeting at this key that was complete. This arrival overwrites part
  /// of the proof, so it tells the ranks that are still waiting there.
  std::optional<Digest> passed;
  LauncherRun run;

  Value encode() const;
};

/// Replaces the digest in the arrival that has the same life.
struct Confirmation {
  Life life = 0;
  Digest digest = 0;
  /// Whether the rank has seen all ranks claim the digest.
  bool has_left = false;

  static std::int64_t subkey_of(std::int64_t rank) { return -1 - rank; }
  Value encode() const { return List{life, digest, has_left}; }
};

/// The latest records that one rank has seen at a round's key. A record that has expired stays,
/// since its rank did enter the round.
class Arrivals {
 public:
  explicit Arrivals(std::int64_t size) : size_(size) {}

  /// Passes over what is not a barrier's.
  void add(const Item& item);

  const Arrival* find(std::int64_t rank) const;
  /// Zero if no record with that subkey has been seen.
  UnixTime expiration_of(std::int64_t subkey) const;
  std::size_t subkeys() const { return expirations_.size(); }
  /// Only once all ranks have arrived.
  std::vector<Value> values() const;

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
  std::optional<Digest> digest_of_first(std::int64_t size) const;
  bool is_complete_for(std::int64_t size) const;

  std::int64_t size_;
  std::map<std::int64_t, UnixTime> expirations_;
  /// Both are by rank.
  std::map<std::int64_t, Arrival> arrivals_;
  std::map<std::int64_t, Confirmation> confirmations_;
  /// All that were ever seen in Confirmation::has_left and Arrival::passed.
  std::set<Digest> left_;
  std::set<Digest> passed_;
  std::size_t lives_of_other_sizes_ = 0;
  std::optional<std::int64_t> live_rank_of_other_size_;
};

}  // namespace hivekad::coordination
