#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/result.hpp>

#include "net/loop.hpp"
#include "net/multiaddr.hpp"

namespace hivekad::net {

/// The IP addresses of a name, at least one. It blocks.
Result<std::vector<TcpTarget>> resolve(const TcpTarget& name);

/// The name that has to be looked up before the address can be dialled, or nothing.
std::string name_in(const Multiaddr& address);

/// One step of resolving an address that starts with a name: a host's IP addresses, or what the
/// records of a /dnsaddr list, for its peer if it names one. Those may have host names. It blocks.
Result<std::vector<Multiaddr>> resolve(const Multiaddr& address);

/// Resolves a name off the loop. `done` runs in a later turn, and never after destruction.
///
/// The system's resolver cannot be interrupted, so each look-up has a detached thread: a stalled
/// one holds up neither the others nor our shutdown.
class NameLookup {
 public:
  using Done = std::function<void(Result<std::vector<Multiaddr>>)>;

  NameLookup(Loop& loop, const Multiaddr& address, Done done);

 private:
  std::shared_ptr<Done> done_;
};

}  // namespace hivekad::net
