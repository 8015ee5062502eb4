#pragma once

#include <cstdint>
#include <string>

#include <hivekad/node_options.hpp>
#include <hivekad/result.hpp>

namespace hivekad {

/// What `dhttool run` tells a rank through its environment.
struct Launch {
  std::string job;
  std::int64_t rank = 0;
  std::int64_t size = 0;
  std::int64_t local_rank = 0;
  std::int64_t restarts = 0;
  /// Options for a client node, with the job's peers and swarm key.
  NodeOptions node;

  /// Needs RANK, WORLD_SIZE and HIVEKAD_PEERS, which any other launcher may set too.
  static Result<Launch> from_environment();
};

}  // namespace hivekad
