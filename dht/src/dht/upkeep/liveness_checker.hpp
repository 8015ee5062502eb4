#pragma once

#include <set>

#include "dht/peers/requests.hpp"

namespace hivekad::dht {

/// Pings quiet contacts, so that dead ones leave the routing table before a lookup waits for them.
/// It also pings former contacts, so that they return to the table once they are back.
class LivenessChecker {
 public:
  LivenessChecker(Context& context, Contacts& contacts, Requests& requests)
      : context_(context),
        contacts_(contacts),
        requests_(requests),
        next_round_(context.schedule) {}

  void start() { round(); }

  /// Pings the peer now, unless a ping is under way.
  void probe(const PeerId& peer);

 private:
  void round();

  Context& context_;
  Contacts& contacts_;
  Requests& requests_;
  Alarm next_round_;
  std::set<PeerId> under_way_;
  Instant next_clock_warning_ = Instant::min();
};

}  // namespace hivekad::dht
