#pragma once

#include <hivekad/node.hpp>

#include "dhttool/run/job.hpp"
#include "dhttool/run/output.hpp"

namespace hivekad::tools {

/// Where the launchers of one job say which ranks they run, and when those have ended. It tells a
/// launcher whose node the others may depend on how long to stay.
class Launchers {
 public:
  Launchers(Node& node, const Job& job, Output& output);

  /// Says that our ranks are running, until leave() or our death.
  Result<> enter();
  void leave();

  /// Returns once no launcher is running, and every rank has had one or `timeout` has run out.
  void wait_for_others(Duration timeout);

 private:
  Value entry(bool is_running) const;
  void warn_of_misfits();

  Node& node_;
  const Job& job_;
  Output& output_;
  Key key_;
  Value subkey_;
  Lease lease_;
};

}  // namespace hivekad::tools
