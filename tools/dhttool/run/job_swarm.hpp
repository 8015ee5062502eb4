#pragma once

#include <optional>

#include <hivekad/node.hpp>

#include "dhttool/run/copy.hpp"
#include "dhttool/run/job.hpp"

namespace hivekad::tools {

/// The launcher's place in the swarm. With no peers, with an address to listen on, or in a job that
/// must outlive any host, it is a node that holds records. Otherwise it is a client.
class JobSwarm {
 public:
  JobSwarm(NodeOptions options, Duration timeout, const Job& job, Output& output);

  /// Starts the node's thread, and waits for nothing.
  Result<> start();
  /// Waits for a peer, which may not be up yet.
  Result<> join();
  /// What a copy needs in order to join.
  Variables variables() const;

  Node& node() { return *node_; }
  /// Whether other launchers may depend on our node.
  bool is_seed() const { return is_seed_; }

 private:
  NodeOptions options_;
  Duration timeout_;
  const Job& job_;
  Output& output_;
  std::optional<Node> node_;
  bool is_seed_ = false;
};

}  // namespace hivekad::tools
