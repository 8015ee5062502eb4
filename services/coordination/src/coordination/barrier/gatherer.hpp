#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <stop_token>
#include <vector>

#include <hivekad/barrier.hpp>

#include "coordination/barrier/messages.hpp"
#include "coordination/records.hpp"
#include "service/condition.hpp"

namespace hivekad::coordination {

/// Rank 0's side of a gathered round. Each rank offers its value in a call. Once all have, the
/// gatherer stores the outcome, and only then answers them with all values. If anything is amiss it
/// dismisses them instead, and they pass that round through the DHT.
class Gatherer {
 public:
  /// How long an offer counts. By then its process may have been lost and replaced, unnoticed.
  static constexpr Duration kPatience = std::chrono::seconds(1);

  Gatherer(Transport& transport, const BarrierOptions& options)
      : transport_(transport), options_(options), changed_(transport) {}

  /// The handler of the other ranks' calls.
  Task<Result<Value>> answer(Caller caller, const Value& request);
  /// Rank 0's own offer, which gives the same reply as a call.
  Task<Result<Value>> gather(Offer own, Bytes occupants, WaitOptions wait);
  void dismiss(std::uint64_t round);

 private:
  struct Waiting {
    Offer::Entry entry;
    std::stop_token has_gone;
    Callback<Result<Value>> reply;
  };

  void take(Offer offer, std::stop_token has_gone, Callback<Result<Value>> reply);
  void advance_to(std::uint64_t round);
  bool is_open(std::uint64_t round) const { return round == round_ && !is_over_; }
  bool is_full() const { return std::ssize(offers_) == options_.size; }
  bool are_offers_current(Digest digest) const;
  void end(const Value& reply);

  Transport& transport_;
  const BarrierOptions& options_;
  /// The latest round that any rank has named.
  std::uint64_t round_ = 0;
  bool is_over_ = false;
  Instant first_offer_;
  /// By rank.
  std::map<std::int64_t, Waiting> offers_;
  service::Condition changed_;
};

}  // namespace hivekad::coordination
