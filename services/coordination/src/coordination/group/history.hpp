#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <hivekad/peer_id.hpp>
#include <hivekad/value.hpp>

// What members remember of a group, and the rule that keeps the two sides of a partition from both
// going on. That rule is dynamic voting. Nothing is kept in the swarm, so a new run starts afresh.

namespace hivekad::coordination::group {

/// Names one Group object. It is random and above zero.
using Life = std::int64_t;
using Lives = std::set<Life>;

struct Contact {
  Life life = 0;
  PeerId peer;
  std::vector<std::string> addresses;
};

struct Seat {
  Contact contact;
  std::int64_t slots = 1;
  /// As msgpack.
  Bytes value;
};

/// A generation, or a proposal for one.
struct Roster {
  std::int64_t id = 0;
  std::int64_t number = 0;
  Life proposer = 0;
  std::vector<Seat> seats;

  std::optional<std::size_t> rank_of(Life life) const;
  std::int64_t slots() const;
};

class History {
 public:
  History() = default;
  History(Roster last, std::vector<Roster> attempts, Lives left, std::int64_t highest);

  /// The latest generation that is known to have formed. Its number is 0 if there is none.
  const Roster& last() const { return last_; }
  /// Later proposals, which may have become generations without our hearing of it.
  const std::map<std::int64_t, Roster>& attempts() const { return attempts_; }
  /// Members of those rosters who left cleanly.
  const Lives& left() const { return left_; }
  /// The highest number of any generation that we have heard of, of this group or another.
  std::int64_t highest() const { return highest_; }
  /// Changes whenever anything else does.
  std::int64_t version() const { return version_; }

  /// Passes over the attempts of `self`, who knows best what became of them.
  void merge(const History& other, Life self);
  /// Whether the other's last generation is none that ours could have come from. While ours is
  /// running, that shows the other to be of a group that formed apart from it.
  bool is_outdone_by(const History& other) const;
  /// Takes only the other's highest number.
  void count_on_from(const History& other);
  void replace_with(const History& other);
  void add_attempt(const Roster& proposal);
  void drop_attempts_of(Life proposer);
  void add_generation(const Roster& generation);
  void add_leaver(Life life);

  std::int64_t next_number() const;
  /// The last generation, and then the attempts.
  std::vector<const Roster*> rosters() const;

  struct Turnout {
    std::int64_t number = 0;
    std::size_t present = 0;
    /// Not counting those who left.
    std::size_t members = 0;
  };
  /// How many of `present` were in each generation that may be running.
  std::vector<Turnout> turnouts(const Lives& present) const;

 private:
  void prune();

  Roster last_;
  std::map<std::int64_t, Roster> attempts_;
  Lives left_;
  std::int64_t highest_ = 0;
  std::int64_t version_ = 0;
};

}  // namespace hivekad::coordination::group
