#pragma once

#include <cstdint>
#include <map>

#include <hivekad/barrier.hpp>

#include "coordination/barrier/arrivals.hpp"
#include "coordination/records.hpp"

namespace hivekad::coordination {

/// Where the records of that round are.
Id key_of(const BarrierOptions& options, std::uint64_t round);

/// One rank's reads and writes at the key of one round. Each notes its outcome in the deadline.
class RoundKey {
 public:
  RoundKey(Transport& transport, const BarrierOptions& options, std::uint64_t round)
      : transport_(transport),
        id_(key_of(options, round)),
        ttl_(options.ttl),
        arrivals_(options.size) {}

  const Id& id() const { return id_; }
  const Arrivals& arrivals() const { return arrivals_; }
  Duration slowest_store() const { return slowest_store_; }

  void apply(const Change& change);
  /// Also stores our records again if the holders have lost them.
  Task<Result<>> read(Deadline& deadline);
  /// Replaces the subkey's record, even one that expires later than ours would. It fails with
  /// `refused` only if another try cannot help.
  Task<Result<>> write(std::int64_t subkey, Value value, Deadline& deadline);

 private:
  Task<StoreResult> store(Write write, Deadline& deadline);

  Transport& transport_;
  Id id_;
  Duration ttl_;
  Arrivals arrivals_;
  /// By subkey, each with the expiration that it got.
  std::map<std::int64_t, Write> written_;
  Duration slowest_store_{};
};

}  // namespace hivekad::coordination
