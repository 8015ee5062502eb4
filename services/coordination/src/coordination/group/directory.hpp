#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <vector>

#include "coordination/group/messages.hpp"
#include "coordination/records.hpp"

namespace hivekad::coordination::group {

/// Finds a group's other members, through the swarm and the rosters that we remember. The swarm
/// only introduces them, and decides nothing. It has to outlive its tasks.
class Directory {
 public:
  Directory(Transport& transport, const GroupOptions& options, const History& history,
            std::stop_token stop)
      : transport_(transport), options_(options), history_(history), stop_(std::move(stop)) {}

  struct Findings {
    /// A coordinator that outranks us.
    std::optional<Head> better;
    /// Whether we have met the group or read its key, and heard of no generation but our own.
    bool is_unrivalled = false;
    /// Why the key could not be written or read.
    std::optional<Error> error;
  };
  /// Lists us in the swarm, and probes the members that are not `attached` to us.
  Task<Findings> search(Head us, Lives attached);

  /// All that we know of, but not those who have left.
  std::vector<Contact> known() const;
  /// Keeps searches from turning to that member for a while.
  void avoid(Life life);
  bool is_avoided(Life life) const;
  void withdraw() { listing_.reset(); }

 private:
  Task<Result<>> refresh(Contact us);
  /// A few at first, since any answer names a coordinator, and all members may be searching.
  Task<bool> probe(Head us, std::vector<Contact> members, Findings& findings);

  Transport& transport_;
  const GroupOptions& options_;
  const History& history_;
  const std::stop_token stop_;
  std::optional<Transport::Lease> listing_;
  std::vector<Contact> listed_;
  std::map<Life, Instant> avoided_until_;
};

}  // namespace hivekad::coordination::group
