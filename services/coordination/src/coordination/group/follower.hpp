#pragma once

#include <optional>
#include <string>

#include "coordination/group/messages.hpp"

namespace hivekad::coordination::group {

/// The part of a member that polls a coordinator, which may be its own: what it wants, has promised
/// and is in. It only reacts to its caller, who gives it the time.
class Follower {
 public:
  Follower(Contact self, const GroupOptions& options, History& history);

  const Contact& self() const { return self_; }
  const Contact& coordinator() const { return coordinator_; }
  bool follows_itself() const { return coordinator_.life == self_.life; }
  /// Whether the coordinator had a generation running, with or without us, when it last answered.
  bool is_coordinator_running() const { return is_coordinator_running_; }
  /// Gives up the generation or the proposal of the coordinator so far.
  void follow(Contact coordinator, std::string_view reason, Instant now);

  /// Asks for a generation with that value. One that has formed for it and is not taken yet stays.
  /// Returns whether that is news.
  bool wish(Bytes value);
  /// Whether a generation is running that take() has not given yet.
  bool has_new_generation(Instant now) const { return wish_ && is_running(now); }
  Generation take();
  /// The members of the generation that take() gave last.
  const std::vector<Contact>& taken() const { return taken_; }
  void end(std::string_view reason);

  Poll next_poll(Instant now);
  /// For the answer to the latest poll.
  void hear(const Answer& answer, Instant sent, Instant now);

  /// For a poll that timed out. Returns whether the coordinator is to be given up.
  bool hear_nothing(Instant now);

  bool is_running(Instant now) const { return now < lease_end_; }
  /// When our generation lapses unless the coordinator answers, if we are in one.
  std::optional<Instant> lease_end() const;
  /// The same, for the generation that take() gave.
  Instant taken_until() const { return wish_ ? Instant() : lease_end_; }
  const std::string& ended_because() const { return ended_because_; }
  const std::string& waiting_for() const { return waiting_for_; }

 private:
  void learn(const Answer& answer);
  void consider(std::int64_t proposal);

  const Contact self_;
  const GroupOptions& options_;
  History& history_;
  Contact coordinator_;
  bool is_coordinator_running_ = false;
  Instant heard_;
  /// What the next poll repeats.
  Poll poll_;
  /// The versions of our history that the coordinator has, and that the latest poll told.
  std::int64_t shared_version_ = -1;
  std::int64_t polled_version_ = -1;

  std::optional<Bytes> wish_;
  /// The proposal that we have accepted, or our generation. Its id is 0 if there is neither.
  Roster roster_;
  Instant lease_end_;
  std::string why_it_would_lapse_;
  std::vector<Contact> taken_;
  /// When all generations are over of this coordinator, and of earlier ones.
  Instant hold_until_;
  Instant earlier_hold_until_;
  std::string ended_because_ = "this member has not joined one";
  std::string waiting_for_;
};

}  // namespace hivekad::coordination::group
