#include <list>
#include <optional>
#include <set>

#include "net/hosts.hpp"
#include "net/relay/reservations.hpp"
#include "net/relay/service.hpp"
#include "net/wire/fields.hpp"
#include "net/wire/identify.hpp"

namespace hivekad::test {
namespace {

using namespace net;
using namespace std::chrono_literals;

constexpr RelayLimits kRoomy{8, 8, 8, 8, {1h, std::uint64_t{1} << 40}};

class Relay : public Hosts {
 protected:
  ~Relay() override {
    loop.run([&] {
      reservations_.reset();
      services.clear();
    });
  }

  Node& add_relay(RelayLimits limits = kRoomy, HostOptions options = {}) {
    Node& node = add(std::move(options));
    loop.run([&] { services.emplace_back(loop, *node.host, limits, Logger()); });
    return node;
  }

  static Multiaddr through(const Node& relay, const Node& target) {
    return relay.address.circuit().with_peer(target.id);
  }

  /// The one message that comes back.
  std::string answer_to(Node& from, Node& to, std::string_view protocol, std::string_view message) {
    return await<std::string>(loop,
                              [&](const auto& done) {
                                Stream stream = from.host->open(to.id, protocol);
                                stream.write_message(message).value();
                                read_first_message(loop, std::move(stream), 1min,
                                                   [done](const auto& answer, Stream) {
                                                     done(answer ? std::string(*answer) : "");
                                                   });
                              })
        .value();
  }

  RelayStatus hop(Node& from, Node& relay, std::string_view message) {
    return decode_hop(answer_to(from, relay, kHopProtocol, message)).status;
  }

  Node& add_reserved(Node& relay) {
    Node& node = add();
    join(node, relay);
    EXPECT_EQ(hop(node, relay, hop_reserve()), RelayStatus::ok);
    return node;
  }

  void start_reserving(Node& node, const std::vector<Multiaddr>& named) {
    loop.run(
        [&] { reservations_.emplace(loop, *node.host, named, Logger(), [this] { ++changes; }); });
  }

  void until_reserved_on(const std::set<Multiaddr>& relays) {
    until([&] {
      std::set<Multiaddr> held;
      for (const Multiaddr& address : reservations_->addresses()) held.insert(*address.relay());
      return held == relays;
    });
  }

  std::list<RelayService> services;
  int changes = 0;

 private:
  std::optional<Reservations> reservations_;
};

TEST_F(Relay, CarriesBulkDataBothWays) {
  Node &relay = add_relay(), &hidden = add_reserved(relay), &caller = add();
  ASSERT_TRUE(succeeds(connect(caller, through(relay, hidden))));
  const std::string data = random_bytes(6 << 20);
  EXPECT_TRUE(echoed(caller, hidden, data) == data);
  EXPECT_EQ(echoed(hidden, caller, "back"), "back");
  loop.run([&] {
    EXPECT_EQ(hidden.host->peer(caller.id)->remote_address, relay.address.circuit());
    caller.host->close();
  });
  until([&] { return hidden.lost.contains(caller.id) && services.front().circuit_count() == 0; });
  loop.run([&] { EXPECT_EQ(hidden.lost[caller.id], Disconnect::closed_by_peer); });
}

TEST_F(Relay, StopsAWriterWhoseReaderHasStopped) {
  Node &relay = add_relay(), &hidden = add(), &caller = add();
  Stream stop;
  loop.run([&] {
    hidden.host->remove_handler(kStopProtocol);
    const auto agree = [&](Stream stream) {
      stop = std::move(stream);
      stop.write_message(stop_status(RelayStatus::ok)).value();
    };
    hidden.host->add_handler(std::string(kStopProtocol), agree).value();
  });
  join(hidden, relay);
  join(caller, relay);
  ASSERT_EQ(hop(hidden, relay, hop_reserve()), RelayStatus::ok);
  constexpr std::size_t kSize = 16 << 20;
  Call& call = open(caller, relay, kHopProtocol);
  loop.run([&] {
    call.stream.write_message(hop_connect(hidden.id)).value();
    call.stream.write(std::string(kSize, 'x')).value();
  });
  until([&] { return !call.data.empty(); });
  // Each round trip gives an unchecked relay the time to take another window.
  for (int i = 0; i < 100; ++i) ASSERT_EQ(echoed(caller, relay, "tick"), "tick");
  std::size_t received = 0;
  loop.run([&] {
    EXPECT_GT(call.stream.queued_bytes(), kSize / 2);
    stop.listen({.on_data = [&](std::string_view data) { received += data.size(); }});
  });
  until([&] { return received > kSize; });
  loop.run([&] { stop = {}; });
}

TEST_F(Relay, DialsDirectAddressesFirstAndFallsBack) {
  Node &relay = add_relay(), &hidden = add_reserved(relay);
  const auto route_given = [&](const Multiaddr& direct) {
    Node& caller = add({.limits = {.dial_stagger = 1min}});
    const std::vector addresses{relay.address.circuit(), direct};
    loop.run([&] { caller.host->address_book().set_own(hidden.id, addresses, Link::loopback); });
    connect(caller, hidden.id).value();
    Multiaddr route;
    loop.run([&] { route = caller.host->peer(hidden.id)->remote_address; });
    return route;
  };
  EXPECT_EQ(route_given(hidden.address), hidden.address.without_peer());
  EXPECT_EQ(route_given(add().address), relay.address.circuit());
}

TEST_F(Relay, OneDialPlaceIsEnoughForRelayAndPeer) {
  Node &relay = add_relay(), &hidden = add_reserved(relay);
  EXPECT_TRUE(succeeds(connect(add({.limits = {.max_dials = 1}}), through(relay, hidden))));
}

TEST_F(Relay, SaysWhyACircuitCannotBeMade) {
  Node &relay = add_relay(), &hidden = add_reserved(relay), &caller = add();
  constexpr auto kCode = ErrorCode::unreachable;
  EXPECT_TRUE(fails(connect(caller, through(relay, add())), kCode, "no reservation"));
  EXPECT_TRUE(fails(connect(caller, through(add(), hidden)), kCode, "the relay failed"));
  EXPECT_TRUE(fails(connect(caller, relay.address.circuit()), kCode, "must end in the id"));
  EXPECT_TRUE(
      fails(connect(add({.circuits = false}), through(relay, hidden)), kCode, "turned off"));
  loop.run([&] { hidden.host->remove_handler(kStopProtocol); });
  EXPECT_TRUE(fails(connect(caller, through(relay, hidden)), kCode, "could not reach the peer"));
}

TEST_F(Relay, BoundsReservations) {
  for (const auto limit : {&RelayLimits::max_reservations, &RelayLimits::max_reservations_per_ip}) {
    RelayLimits limits = kRoomy;
    limits.*limit = 1;
    Node &relay = add_relay(limits), &first = add_reserved(relay), &second = add();
    join(second, relay);
    EXPECT_EQ(hop(second, relay, hop_reserve()), RelayStatus::reservation_refused);
    EXPECT_EQ(hop(first, relay, hop_reserve()), RelayStatus::ok);
    loop.run([&] { first.host->close(); });
    until([&] { return services.back().reservation_count() == 0; });
    EXPECT_EQ(hop(second, relay, hop_reserve()), RelayStatus::ok);
  }
}

TEST_F(Relay, BoundsCircuits) {
  for (const auto limit : {&RelayLimits::max_circuits, &RelayLimits::max_circuits_per_peer}) {
    RelayLimits limits = kRoomy;
    limits.*limit = 1;
    Node &relay = add_relay(limits), &hidden = add_reserved(relay), &first = add(), &second = add();
    ASSERT_TRUE(succeeds(connect(first, through(relay, hidden))));
    EXPECT_TRUE(fails(connect(second, through(relay, hidden)), ErrorCode::unreachable, "limits"));
    loop.run([&] { first.host->close(); });
    until([&] { return services.back().circuit_count() == 0; });
    EXPECT_TRUE(succeeds(connect(second, through(relay, hidden))));
  }
}

TEST_F(Relay, CutsACircuitAtItsBytes) {
  Node &relay = add_relay({8, 8, 8, 8, {1h, 50'000}}), &hidden = add_reserved(relay),
       &caller = add();
  ASSERT_TRUE(succeeds(connect(caller, through(relay, hidden))));
  const std::string data = random_bytes(30'000);
  EXPECT_TRUE(echoed(caller, hidden, data) == data);
  EXPECT_TRUE(
      fails(finished(open(caller, hidden, "echo", data)), ErrorCode::unreachable, "circuit"));
}

TEST_F(Relay, EndsCircuitsAndReservationsOnTime) {
  Node &relay = add_relay({8, 8, 8, 8, {50ms, 1 << 20}}), &hidden = add_reserved(relay),
       &caller = add();
  join(caller, relay);
  Call& call = open(caller, relay, kHopProtocol);
  const auto start = Clock::now();
  loop.run([&] { call.stream.write_message(hop_connect(hidden.id)).value(); });
  EXPECT_TRUE(fails(finished(call), ErrorCode::unreachable, "reset"));
  EXPECT_GE(Clock::now() - start, 50ms);

  Node& brief = add_relay({8, 8, 8, 8, kRoomy.circuit, 50ms});
  add_reserved(brief);
  until([&] { return services.back().reservation_count() == 0; });
}

TEST_F(Relay, RefusesMalformedAndMisplacedMessages) {
  Node &relay = add_relay(), &peer = add_reserved(relay);
  const std::string nobody = number_field(1, 1) + bytes_field(2, bytes_field(1, "junk"));
  for (const std::string& message :
       {std::string(), std::string("\xff\xff"), nobody, number_field(1, 9)}) {
    EXPECT_EQ(hop(peer, relay, message), RelayStatus::malformed);
  }
  EXPECT_EQ(hop(peer, relay, hop_status(RelayStatus::ok)), RelayStatus::unexpected);
  EXPECT_EQ(answer_to(peer, relay, kHopProtocol, std::string(5000, 'x')), "");
  EXPECT_EQ(decode_stop(answer_to(relay, peer, kStopProtocol, "\xff")).status,
            RelayStatus::malformed);
}

TEST_F(Relay, RefusesCircuitsWithinCircuits) {
  Node &relay = add_relay(), &inner = add_relay(), &caller = add();
  join(inner, relay);
  ASSERT_EQ(hop(inner, relay, hop_reserve()), RelayStatus::ok);
  ASSERT_TRUE(succeeds(connect(caller, through(relay, inner))));
  EXPECT_EQ(hop(caller, inner, hop_reserve()), RelayStatus::permission_denied);
  const std::string answer =
      answer_to(caller, inner, kStopProtocol, stop_connect(relay.id, kRoomy.circuit));
  EXPECT_EQ(decode_stop(answer).status, RelayStatus::permission_denied);
}

TEST_F(Relay, HoldsTwoPlacesNamedFirstAndReplacesALostOne) {
  Node &first = add_relay(), &second = add_relay(), &spare = add_relay(), &hidden = add();
  join(hidden, spare);
  start_reserving(hidden, {first.address, second.address.without_peer()});
  until_reserved_on({first.address, second.address});
  loop.run([&] { first.host->close(); });
  until_reserved_on({spare.address, second.address});
  EXPECT_TRUE(succeeds(connect(add(), through(spare, hidden))));
}

TEST_F(Relay, RenewsAPlaceAndKeepsItsConnection) {
  Node& relay = add_relay({8, 8, 8, 8, kRoomy.circuit, 2s});
  Node &hidden = add({.limits = {.max_connections = 2}}), &other = add();
  start_reserving(hidden, {relay.address});
  until([&] { return changes >= 2; });
  join(hidden, other);
  join(hidden, add());
  loop.run([&] {
    EXPECT_TRUE(hidden.lost.contains(other.id));
    EXPECT_FALSE(hidden.lost.contains(relay.id));
  });
}

using IdentifyPush = Hosts;

TEST_F(IdentifyPush, BringsNewProtocolsAndAddresses) {
  int identified = 0;
  Node &watcher = add({.events = {.on_identified = [&](const PeerInfo&) { ++identified; }}}),
       &peer = add();
  join(watcher, peer);
  const Multiaddr circuit = watcher.address.circuit();
  loop.run([&] {
    peer.host->add_handler("new", echo).value();
    peer.host->remove_handler("hold");
    peer.host->own_addresses().set_discovered({circuit});
  });
  until([&] { return watcher.host->peer(peer.id)->supports("new"); });
  loop.run([&] {
    EXPECT_EQ(identified, 2);
    EXPECT_FALSE(watcher.host->peer(peer.id)->supports("hold"));
    EXPECT_EQ(watcher.host->address_book().addresses(peer.id).back(), circuit);
    peer.host->own_addresses().set_discovered({});
  });
  until([&] { return watcher.host->address_book().addresses(peer.id).size() == 1; });
}

TEST_F(IdentifyPush, KeepsWhatAPartialOrMalformedOneLeavesOut) {
  Node &watcher = add(), &peer = add();
  join(peer, watcher);
  const auto push = [&](std::string_view message) {
    Call& call = open(peer, watcher, kIdentifyPushProtocol);
    loop.run([&] {
      call.stream.write_message(message).value();
      call.stream.close();
    });
    return finished(call);
  };
  EXPECT_FALSE(push("\xff\xff"));
  EXPECT_TRUE(succeeds(push(bytes_field(6, "renamed"))));
  loop.run([&] {
    const PeerInfo& info = *watcher.host->peer(peer.id);
    EXPECT_EQ(info.identity.agent, "renamed");
    EXPECT_TRUE(info.supports("echo"));
    EXPECT_EQ(info.identity.listen_addresses, std::vector{peer.address.without_peer()});
  });
}

}  // namespace
}  // namespace hivekad::test
