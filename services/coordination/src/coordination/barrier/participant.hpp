#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <vector>

#include <hivekad/barrier.hpp>

#include "coordination/barrier/round.hpp"
#include "coordination/barrier/shortcut.hpp"
#include "service/condition.hpp"

namespace hivekad::coordination {

/// One rank's side of a barrier, with the methods of Barrier. It has to outlive its tasks.
class Participant {
 public:
  Participant(Transport& transport, BarrierOptions options, LauncherRun run = {});

  Task<Result<std::vector<Value>>> wait(Value value, WaitOptions wait);
  /// Goes on with a round whose wait timed out or was cancelled, so that the other ranks can pass
  /// it. It ends when they can, or at the next wait().
  Task<Result<>> stay_in_round(WaitOptions wait);

  std::uint64_t round() const { return number_; }
  const std::vector<std::int64_t>& missing() const { return missing_; }

 private:
  /// Returns whether this rank may leave. It declines to the gatherer if there is no offer.
  Task<bool> try_shortcut(Round& round, std::optional<Offer> offer, Deadline& deadline);
  Task<Result<>> arrive_if_slow(Round& round, WaitOptions wait);
  Task<Result<>> run_round(Round& round, Deadline& deadline, WaitOptions wait);

  Transport& transport_;
  const BarrierOptions options_;
  RankState state_;
  Shortcut shortcut_;
  std::atomic<std::uint64_t> number_;
  /// From the first wait() for a round until one succeeds.
  std::optional<Round> round_;
  std::vector<std::int64_t> missing_;
  bool is_waiting_ = false;
  /// Exists while stay_in_round() runs.
  std::optional<std::stop_source> background_;
  service::Condition background_ended_;
};

}  // namespace hivekad::coordination
