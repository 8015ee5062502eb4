#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "dht/context.hpp"
#include "dht/peers/round_trips.hpp"
#include "routing/table.hpp"

namespace hivekad::dht {

/// This node's first-hand knowledge of the swarm: the routing table, and the peers that are in
/// back-off because they recently failed to answer.
class Contacts {
 public:
  struct Notes {
    Instant last_heard;
    std::uint64_t boot = 0;
    Phase phase = Phase::filled;
    RoundTrips round_trips;
    /// As Environment::subnet_of.
    std::uint64_t subnet = 0;
  };
  using Table = RoutingTable<Id, Notes>;

  /// A member that stopped answering, and had not said that it was leaving.
  struct Loss {
    Contact contact;
    Instant last_heard;
    Instant noticed;
    Error error;
  };

  enum class Change { joined, restarted, left };

  /// Hears of each change among the table's members, once the table shows it.
  using Observer = std::function<void(const Contact&, Change)>;

  Contacts(Context& context, Observer observer);

  const Table& table() const { return table_; }

  enum class Kind { staying, filled, leaving };

  /// As Table::nearest, among the members that were of that kind when we last heard from them.
  std::vector<Contact> nearest(const Id& target, std::size_t count, Kind kind,
                               const PeerId& except = {}) const;
  bool has_leavers() const { return !leavers_.empty(); }

  /// A request or a reply came from the peer.
  void heard(const PeerId& peer, const Sender& sender, std::optional<Duration> round_trip = {});

  /// The peer cannot be reached. It leaves the table, and is avoided for a while.
  void failed(const PeerId& peer, const Error& error);

  /// The lost members that are not back and are still being tried, the latest first.
  std::vector<Loss> losses() const;

  /// Whether a member has been lost without a goodbye, and is not back.
  bool misses_members() const;
  /// Whether one has been lost to silence since that time. It may be the network that is down.
  bool has_lost_to_silence(Instant since) const;

  /// Whether lookups should pass over the peer, even though others still name it.
  bool is_avoided(const PeerId& peer) const;

  /// Whether the last attempt to reach the peer failed.
  bool has_failed(const PeerId& peer) const;

  /// Up to `count` former members that are due for another try. This is how a node finds its
  /// way back after an outage, with or without a seed.
  std::vector<PeerId> due_for_retry(std::size_t count);

  /// Treats a peer from an earlier run as a former member.
  void remember(const PeerId& peer);

  /// Whether the peer is in the table or may be tried again, so that its addresses are needed.
  bool is_wanted(const PeerId& peer) const;

 private:
  struct BackedOffPeer {
    Instant due;
    unsigned failures = 0;
    bool was_member = false;
    std::optional<Instant> fell_silent;
    std::optional<Loss> loss;
  };

  bool has_room(const Contact& contact, std::uint64_t subnet) const;
  void remove(const PeerId& peer);
  BackedOffPeer& backed_off(const PeerId& peer);

  Context& context_;
  Observer observer_;
  Table table_;
  /// Those in the table whose phase is `leaving`.
  std::unordered_set<PeerId> leavers_;
  std::unordered_map<PeerId, BackedOffPeer> backed_off_;
};

}  // namespace hivekad::dht
