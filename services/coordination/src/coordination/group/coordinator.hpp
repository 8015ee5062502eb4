#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordination/group/messages.hpp"

namespace hivekad::coordination::group {

/// The part of a member that others poll. It proposes a generation to them, starts it once all
/// have accepted, and lets it last for as long as all keep polling. It only reacts to its caller,
/// who gives it the time.
///
/// A generation lasts until `patience` after the oldest reading of our clock that a member has sent
/// back. So any one member knows when it is over for all, even if cut off from the others.
class Coordinator {
 public:
  Coordinator(Life self, const GroupOptions& options, History& history)
      : self_(self), options_(options), history_(history) {}

  /// Returns whether the poll may have changed what review() would decide.
  bool note(const Poll& poll, Instant now);
  void learn(const History& theirs, Instant now);
  /// `how` completes a sentence about the member, such as "left".
  void detach(Life life, std::string_view how);
  /// Ends or proposes a generation if it is time to. A proposal needs `is_unrivalled`, which says
  /// that no other generation was found, and takes `id`.
  void review(Instant now, bool is_unrivalled, std::int64_t id);
  /// Ends the generation or the proposal, and forgets the members.
  void resign(std::string reason);

  Answer answer(const Poll& poll, Instant arrival, Instant now) const;
  std::int64_t news() const { return news_; }
  bool is_running() const { return stage_ == Stage::running; }
  /// Of the member's latest poll, or nothing if it is not attached.
  std::optional<std::int64_t> sequence_of(Life life) const;
  std::vector<Contact> contacts() const;

 private:
  enum class Stage { gathering, proposing, running };

  struct Attached {
    /// Without its history.
    Poll poll;
    Instant heard;
    Instant first_heard;

    bool is_ready() const { return poll.wish && poll.bound == 0; }
  };

  /// Our clock, when the member last heard from us.
  Instant confirmed_at(Life life) const { return Instant(attached_.at(life).poll.clock); }
  void review_generation(Instant now);
  void review_proposal(Instant now);
  void gather(Instant now, bool is_unrivalled, std::int64_t id);
  Roster choose() const;
  /// What keeps that roster from being proposed now.
  std::optional<std::string> obstacle(const Roster& roster, Instant now) const;
  void end(std::string reason);

  const Life self_;
  const GroupOptions& options_;
  History& history_;
  std::map<Life, Attached> attached_;
  Stage stage_ = Stage::gathering;
  /// The proposal or the generation. All of its members are attached.
  Roster roster_;
  Lives seated_;
  Instant proposed_at_;
  /// No member of any generation of ours believes in it for longer.
  Instant granted_until_;
  /// The ids of generations that are known to be of a group that formed apart from ours.
  std::set<std::int64_t> foreign_;
  std::int64_t news_ = 0;
  std::string ended_because_;
  std::string waiting_for_;
};

}  // namespace hivekad::coordination::group
