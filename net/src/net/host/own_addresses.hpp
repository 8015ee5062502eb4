#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <vector>

#include "net/loop.hpp"
#include "net/multiaddr.hpp"

namespace hivekad::net {

/// Where a host can be dialled, without its id. It follows the machine's interfaces, and puts first
/// the ones on which it has met peers.
class OwnAddresses {
 public:
  /// `changed` is called whenever all() has changed.
  OwnAddresses(Loop& loop, Task changed) : changed_(std::move(changed)), next_look_(loop) {}

  /// The address may be on 0.0.0.0 or ::.
  void add_listener(const Multiaddr& bound);
  /// If there are any, they take the place of the listeners' addresses.
  void set_announced(std::vector<Multiaddr> addresses);
  /// Addresses that were found out, such as those through relays. They go before the others.
  void set_discovered(std::vector<Multiaddr> addresses);
  /// A connection has been made between these two.
  void note_connection(const Multiaddr& local, const Multiaddr& remote);
  void close() { next_look_.cancel(); }

  /// What peers are told.
  const std::vector<Multiaddr>& all() const { return all_; }
  /// The same, without those that were discovered.
  const std::vector<Multiaddr>& configured() const {
    return announced_.empty() ? listening_ : announced_;
  }
  /// As list_interfaces(). Empty until there is a wildcard listener or a peer beyond loopback.
  const std::vector<Multiaddr>& interfaces() const { return interfaces_; }
  /// The listener from whose port to dial the target, if a NAT seems to lie between. The peer can
  /// then tell us what the NAT makes of that port.
  std::optional<TcpTarget> origin_for(const TcpTarget& target) const;

 private:
  void look_at_interfaces();
  void update();

  const Task changed_;
  std::vector<Multiaddr> bound_;
  std::vector<Multiaddr> announced_;
  std::vector<Multiaddr> discovered_;
  std::vector<Multiaddr> interfaces_;
  /// How many connections with other machines each interface has had.
  std::map<Multiaddr, std::size_t> uses_;
  std::vector<Multiaddr> listening_;
  std::vector<Multiaddr> all_;
  Timer next_look_;
};

}  // namespace hivekad::net
