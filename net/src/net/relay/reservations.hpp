#pragma once

#include <list>
#include <map>
#include <optional>
#include <vector>

#include "net/first_message.hpp"
#include "net/host.hpp"

namespace hivekad::net {

/// Keeps reservations on two relays for as long as it exists. It renews them, keeps their
/// connections open, and replaces a relay that is lost. The host must outlive it.
class Reservations {
 public:
  /// The `named` relays are tried first, and then the connected peers that offer to relay.
  /// `changed` is called when addresses() may have changed, and must not destroy this object.
  Reservations(Loop& loop, Host& host, std::vector<Multiaddr> named, Logger log, Task changed);

  /// The peer may be a relay that we lack.
  void on_identified(const PeerInfo& peer);

  /// Where we can be reached, without our id.
  std::vector<Multiaddr> addresses() const;

 private:
  /// A place that we hold or are asking for.
  struct Slot {
    Slot(Loop& loop, Multiaddr candidate) : source(std::move(candidate)), renewal(loop) {}
    Multiaddr source;  // as named, or just the relay's id
    PeerId relay;      // once it is connected
    Host::Keep keep;
    std::vector<Multiaddr> addresses;  // once it has agreed
    Timer renewal;
    Lifetime lifetime;
  };
  using SlotRef = std::list<Slot>::iterator;
  /// A relay that failed us is left alone for a time that doubles.
  struct Rest {
    unsigned failures = 0;
    Clock::time_point until;
  };

  void fill();
  std::vector<Multiaddr> candidates() const;
  bool is_taken(const PeerId& relay) const;
  void ask(SlotRef slot);
  void confirm(SlotRef slot, UnixTime expiration);
  void drop(SlotRef slot, const Error& why);

  Loop& loop_;
  Host& host_;
  const std::vector<Multiaddr> named_;
  const Logger log_;
  const Task changed_;
  std::list<Slot> slots_;
  std::map<Multiaddr, Rest> rests_;
  Timer next_fill_;
};

}  // namespace hivekad::net
