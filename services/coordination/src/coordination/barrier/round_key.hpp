#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>

#include <hivekad/barrier.hpp>

#include "coordination/barrier/adjustable_watch.hpp"
#include "coordination/barrier/arrivals.hpp"
#include "coordination/records.hpp"

namespace hivekad::coordination {

/// The stores are most of a round's cost. Three survive the loss of any two holders, and a round
/// that takes long gets its other replicas from the reads.
inline constexpr std::size_t kFirstReplicas = 3;

/// Where the records of that round are.
Id key_of(const BarrierOptions& options, std::uint64_t round);
/// Where the large values are, for the round at that key.
Id key_of_large_values(Id key);

/// One rank's reads and writes at the keys of one round. Each notes its outcome in the deadline.
class RoundKey {
 public:
  RoundKey(Transport& transport, const BarrierOptions& options, std::uint64_t round)
      : transport_(transport),
        id_(key_of(options, round)),
        ttl_(options.ttl),
        arrivals_(options.size),
        large_values_(transport, key_of_large_values(id_)) {}

  const Id& id() const { return id_; }
  const Arrivals& arrivals() const { return arrivals_; }
  Duration slowest_store() const { return slowest_store_; }

  void apply(const Change& change);
  /// Also stores our records again if the holders have lost them.
  Task<Result<>> read(Deadline& deadline);
  /// Replaces the subkey's record, even one that expires later than ours would. It fails with
  /// `refused` only if another try cannot help.
  Task<Result<>> write(std::int64_t subkey, Value value, Deadline& deadline);
  /// For after the rank's arrival has been written. It fails as write() does.
  Task<Result<>> write_large_value(std::int64_t rank, LargeValue large, Deadline& deadline);
  /// Waits until no arrival lacks its value.
  Task<Result<>> fetch_large_values(WaitOptions wait);
  /// Takes those that are there now.
  Task<Result<>> read_large_values(Deadline& deadline);

 private:
  Task<StoreResult> store(Write write, Deadline& deadline);

  Transport& transport_;
  Id id_;
  Duration ttl_;
  Arrivals arrivals_;
  /// By subkey, each with the expiration that it got.
  std::map<std::int64_t, Write> written_;
  std::optional<Write> written_large_value_;
  AdjustableWatch large_values_;
  bool has_fetched_ = false;
  Duration slowest_store_{};
};

}  // namespace hivekad::coordination
