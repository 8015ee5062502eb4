#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "net/first_message.hpp"
#include "net/host.hpp"

namespace hivekad::net {

/// These keep anybody from using us to flood or scan a third party. Past them, a check is refused.
struct DialBackLimits {
  /// In a minute: checks that one peer asks for or is the subject of, and all checks.
  std::size_t per_peer = 6;
  std::size_t in_all = 120;
  Duration timeout = std::chrono::seconds(5);
};

/// Finds out whether a stranger could dial a peer. Each check has a host and an identity of its
/// own, so it can use no connection that is there already, and nothing is kept between checks.
class DialBacks {
 public:
  /// The address that worked. `refused` means that we did not find out; any other error, that the
  /// peer could not be reached.
  using Done = std::function<void(Result<Multiaddr>)>;
  /// A further test on the new connection. It must report through `done`, and what it returns is
  /// kept until the check is over.
  using Question = std::function<std::shared_ptr<void>(Host& probe_host, Done done)>;

  /// With the node's own `gater`, a check can enter a private swarm as an ephemeral identity.
  explicit DialBacks(Loop& loop, DialBackLimits limits = {}, ConnectionGater gater = {})
      : loop_(loop), limits_(limits), gater_(std::move(gater)) {}

  /// Dials the plain TCP ones among `addresses`. `done` is called once, perhaps before this
  /// returns, unless this object goes first.
  void check(const PeerId& asker, const PeerId& peer, std::vector<Multiaddr> addresses, Done done,
             Question question = {});

 private:
  struct Check {
    Check(Loop& loop, const ConnectionGater& gater, Done callback);
    Host probe_host;
    std::shared_ptr<void> question;
    Timer deadline;
    Done done;
    Lifetime lifetime;  // last, so that closing the probe host calls nothing
  };

  bool admit(const PeerId& asker, const PeerId& peer);

  Loop& loop_;
  const DialBackLimits limits_;
  const ConnectionGater gater_;
  std::list<Check> checks_;
  Clock::time_point minute_ends_;
  std::size_t count_ = 0;
  std::map<PeerId, std::size_t> counts_;
};

}  // namespace hivekad::net
