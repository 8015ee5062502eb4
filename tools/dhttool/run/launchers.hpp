#pragma once

#include <optional>
#include <set>

#include <hivekad/endpoint.hpp>

#include "dhttool/run/job.hpp"
#include "dhttool/run/output.hpp"
#include "dhttool/run/roll.hpp"

namespace hivekad::tools {

/// How the launchers of a job without --restart-all share its ranks, find rank 0, and learn when
/// the others have ended. None waits for all others before it starts its copies.
class Launchers {
 public:
  /// `timeout` bounds each wait for another launcher to appear.
  Launchers(Node& node, const Job& job, Duration timeout, Output& output);

  /// Says that our ranks are running, until leave() or our death.
  Result<Placement> enter();
  void leave(bool has_succeeded);

  /// Returns once no launcher is running, and every rank has had one or the timeout has run out.
  void wait_for_others();

 private:
  /// The other launchers, of all runs or of ours.
  Result<Roll> read_all();
  Result<Roll> read_ours();
  /// A launcher that was killed has an entry for some seconds more.
  Result<> find_the_dead();
  Result<> announce();
  Result<> claim_ranks();
  void keep_port_of_predecessor();
  void warn_of_misfits(const Roll& others);
  std::optional<Master> find_master();
  std::optional<Master> ask_for_master(const RollEntry& holder);

  Node& node_;
  const Job& job_;
  const Duration timeout_;
  Output& output_;
  Endpoint endpoint_;
  Key key_;
  RollEntry us_;
  std::set<PeerId> dead_;
  Lease lease_;
};

}  // namespace hivekad::tools
