#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <hivekad/result.hpp>

#include "net/loop.hpp"
#include "net/multiaddr.hpp"

namespace hivekad::net {

/// The IP addresses of a name, at least one. It blocks.
Result<std::vector<TcpTarget>> resolve(const TcpTarget& name);

/// Resolves a name off the loop. `done` runs in a later turn, and never after destruction.
///
/// The system's resolver cannot be interrupted, so each look-up has a detached thread: a stalled
/// one holds up neither the others nor our shutdown.
class NameLookup {
 public:
  using Done = std::function<void(Result<std::vector<TcpTarget>>)>;

  NameLookup(Loop& loop, const TcpTarget& name, Done done);

 private:
  std::shared_ptr<Done> done_;
};

}  // namespace hivekad::net
