#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "averaging/reducer.hpp"
#include "averaging/sender.hpp"

namespace hivekad::averaging {

using Role = HivemindRound::Role;

/// A peer that failed us, and how many parts that cost.
struct Loss {
  Role role;
  std::size_t peer;
  std::size_t lost_parts;
  std::size_t parts;
  std::string reason;
};

/// One peer's half of a butterfly all-reduce, with no I/O and no clock. Its host carries each
/// Link's messages, and calls step() after every event and at deadline().
///
/// It follows hivemind unless it is exact. A reply is then the mean minus the sender's part, the
/// tensors change as replies arrive, and the round goes on without the peers that fail.
///
/// In an exact round, a reply is the mean itself, over all senders, so all peers get the same bits.
/// The tensors are only read. After a loss, the host must give the round up.
class Round {
 public:
  /// The plan must have passed check(). With `means`, which has a tensor like each input, the round
  /// is exact and puts its results there.
  Round(AllReducePlan plan, std::optional<std::vector<Tensor>> means, Instant now);

  /// Null unless that peer has that role.
  Link* link(Role role, std::size_t peer);
  /// Memory to receive a message in.
  SharedBytes buffer(std::size_t size) { return workspace_.buffer(size); }

  /// Gives up late peers, and reduces at most one part. If it returns true, call it again.
  bool step(Instant now);
  Instant deadline() const;

  /// Whether all results are in. Replies to others may still be queued.
  bool is_settled() const;
  std::vector<Loss> losses() const;

 private:
  Round(AllReducePlan& plan, std::vector<std::vector<Part>> parts,
        std::optional<std::vector<Tensor>>& means, Instant now);

  Workspace workspace_;
  Reducer reducer_;
  /// By the reducer's place in the group.
  std::map<std::size_t, Sender> senders_;
};

}  // namespace hivekad::averaging
