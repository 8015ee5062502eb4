#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include <hivekad/barrier.hpp>

#include "coordination/barrier/round_key.hpp"

namespace hivekad::coordination {

/// What a rank carries from one round into the next.
struct RankState {
  LauncherRun run;
  Life life = 0;
  /// The digest with which it left the previous round.
  std::optional<Digest> digest;
  /// True in its first round, and for as long as it repeats the rounds of a process that it
  /// resumes. It then reads the round's key before it arrives.
  bool expects_predecessor = true;
  /// Its value in the previous round, if that was gathered before its arrival had been stored.
  std::optional<Value> unstored_value;
  /// As in Arrival.
  bool can_offer = false;
  std::optional<GathererAddress> gatherer;
};

/// One rank's way through one round, which may take several waits. arrivals.hpp has the idea.
class Round {
 public:
  /// In the background no call is waiting. The rank then only gets its arrival stored and
  /// confirmed, so that a Barrier which its program has given up disturbs no successor.
  enum class Mode { waiting, background };

  Round(Transport& transport, const BarrierOptions& options, std::uint64_t number, RankState state);

  /// Makes the next run() arrive with this value.
  void bring(Value value);
  /// Stores the arrival, without waiting for the other ranks.
  Task<Result<>> arrive(Deadline& deadline);
  /// Reads the key, and returns whether this rank may leave.
  Task<bool> look(Deadline& deadline);
  /// Lets this rank leave with the values that the gatherer has sent.
  void accept(std::vector<Value> values);
  /// Ends once this rank may leave. It can be called again after a failure.
  Task<Result<>> run(Deadline& deadline, Mode mode);

  unsigned confirmations() const { return confirmations_; }
  std::vector<std::int64_t> missing() const;

  // These four are for when this rank may leave.

  /// The last confirmations may still be on their way to most holders, so a successor that uses
  /// this key at once could miss them. This gives it a stored record that the meeting is over.
  Task<Result<>> note_leaving(Deadline& deadline);
  std::vector<Value> take_values();
  /// Nothing if the round was gathered.
  std::optional<Company> take_company() { return std::move(meeting_.value().company); }
  RankState next_state() const;

 private:
  struct Meeting {
    Digest digest = 0;
    std::vector<Value> values;
    std::optional<Company> company;
  };

  const Arrivals& arrivals() const { return key_.arrivals(); }
  bool is_waiting() const { return mode_ == Mode::waiting; }
  bool holds_rank() const;
  /// The digest of the present lives, once this rank has all their values.
  std::optional<Digest> present_digest() const;
  Meeting meeting_of(Digest present) const;
  Arrival arrival_with(std::optional<Value> value) const;

  /// These two fail only where another try cannot help.
  Task<Result<>> arrive_if_due(Deadline& deadline);
  Task<Result<>> confirm_if_due(Deadline& deadline);

  void succeed_predecessor();
  Instant next_arrival() const;
  bool needs_large_values() const;
  std::optional<Digest> digest_to_confirm() const;
  Task<Result<>> confirm_in_previous_round(Deadline& deadline);

  std::size_t subkeys_to_await() const;
  bool settle();
  std::optional<Error> dispute() const;
  const Bytes* rival() const;

  Transport& transport_;
  const BarrierOptions& options_;
  const Instant began_;
  RankState state_;
  const std::uint64_t number_;
  const bool has_passed_previous_;
  RoundKey key_;
  std::optional<RoundKey> previous_key_;
  Mode mode_ = Mode::waiting;

  Value value_;
  std::optional<Digest> passed_;
  bool must_read_first_;
  /// Without that read, an earlier run's arrival that expires after ours can come to light later.
  /// So the first arrival that beats ours is replaced, and only a second one is a dispute.
  bool may_be_outbid_unseen_;
  /// Whether the arrival with `value_` is stored.
  bool has_arrived_ = false;
  /// The outcomes that were there before this rank arrived.
  std::set<Digest> earlier_outcomes_;
  Instant last_arrival_;
  Instant next_arrival_;
  /// Arrivals::lives_of_other_sizes() at our last arrival.
  std::size_t answered_lives_ = 0;

  /// Whether it confirms any new set of lives, or only one that another rank has claimed.
  bool proposes_;
  unsigned confirmations_ = 0;
  Instant next_confirmation_;
  /// The lives that this rank last claimed, with their values.
  std::optional<Meeting> meeting_;
};

}  // namespace hivekad::coordination
