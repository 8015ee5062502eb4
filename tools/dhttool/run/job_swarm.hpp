#pragma once

#include <optional>

#include <hivekad/node.hpp>

#include "dhttool/run/copy.hpp"
#include "dhttool/run/job.hpp"
#include "dhttool/run/launchers.hpp"

namespace hivekad::tools {

/// The launcher's place in the swarm. With no peers, or with an address to listen on, it is a node
/// that holds records. Otherwise it is a client.
class JobSwarm {
 public:
  JobSwarm(NodeOptions options, Duration timeout, const Job& job, Output& output);

  /// Starts the node's thread, and waits for nothing.
  Result<> start();
  /// Waits for a peer, which may not be up yet.
  Result<> join();
  /// What a copy needs in order to join.
  Variables variables() const;

  /// Says that our ranks have ended.
  void leave();
  /// Waits for as long as other launchers may need our node.
  void stay_for_others();

 private:
  Result<> wait_for_peer();

  NodeOptions options_;
  Duration timeout_;
  const Job& job_;
  Output& output_;
  std::optional<Node> node_;
  std::optional<Launchers> launchers_;
};

}  // namespace hivekad::tools
