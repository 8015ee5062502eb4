#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/node.hpp>

#include "dhttool/run/placement.hpp"

// The entries in which a job's launchers list themselves, and what follows from them. Those of
// earlier runs stay under the same key for a while, so each entry has its run's number.

namespace hivekad::tools {

struct RollEntry {
  /// The numbers travel between launchers, so they never change.
  enum class State { claiming = 0, running = 1, succeeded = 2, failed = 3 };

  /// Its subkey.
  PeerId peer;
  std::size_t run = 0;
  State state = State::claiming;
  RankRange ranks;
  std::size_t job_size = 0;
  std::vector<std::string> addresses;
  /// For MASTER_PORT, if it has rank 0.
  std::uint16_t port = 0;
  UnixTime expiration = 0;

  bool is_live() const { return state == State::claiming || state == State::running; }
  Value value() const;
  static std::optional<RollEntry> of(const Item& item);
};

using Roll = std::vector<RollEntry>;

/// The run that a new launcher belongs to. That is the latest one, unless its ranks have succeeded
/// there already, or that run is over. One whose launchers have all succeeded, with entries that
/// expire after `recent`, may just be waiting for the rest.
std::size_t run_for(const Job& job, const Roll& others, UnixTime recent);

/// The ranks that fall to `us`, if there is room. Launchers that are still claiming get theirs in
/// the order of their peer ids, so that those who start together come to the same result.
std::optional<RankRange> ranks_for(const RollEntry& us, const Roll& others);

/// Whether another launcher has, or wants, one of those ranks.
bool is_contested(const RankRange& ranks, const Roll& others);

}  // namespace hivekad::tools
