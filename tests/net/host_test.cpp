#include <array>
#include <filesystem>

#include <sys/resource.h>
#include <unistd.h>

#include "net/descriptor_share.hpp"
#include "net/hosts.hpp"
#include "net/io/socket.hpp"
#include "net/wire/upgrade.hpp"
#include "net/wire/yamux_frame.hpp"

namespace hivekad::net {
namespace {

using namespace std::chrono_literals;
using test::fails;
using test::succeeds;
using HostTest = test::Hosts;

const TcpTarget kLoopback = *Multiaddr::parse("127.0.0.1:0")->tcp();

/// A blocking socket, for playing a peer that misbehaves.
struct Raw {
  Socket socket{::socket(AF_INET, SOCK_STREAM, 0)};

  /// Connections to a port that is bound and not listening are refused.
  Multiaddr bind() const {
    SocketAddress address(kLoopback);
    EXPECT_EQ(::bind(socket.get(), address.get(), address.size), 0);
    ::getsockname(socket.get(), address.get(), &address.size);
    return Multiaddr(*to_target(address.get()));
  }
  Multiaddr listen() const {
    Multiaddr address = bind();
    EXPECT_EQ(::listen(socket.get(), 8), 0);
    return address;
  }
  void connect(const Multiaddr& to) const {
    SocketAddress address(*to.tcp());
    EXPECT_EQ(::connect(socket.get(), address.get(), address.size), 0);
  }
  bool send(std::string_view bytes) const {
    return ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) >= 0;
  }
  /// Empty at the end.
  std::string receive() const {
    std::array<char, 4096> block{};
    const ssize_t size = ::recv(socket.get(), block.data(), block.size(), 0);
    return {block.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
  }
  void read_to_end() const {
    while (!receive().empty()) {
    }
  }
  SecureChannel secure(const Multiaddr& to, const PrivateKey& key) const {
    connect(to);
    const NoiseIdentity identity(key);
    std::string out;
    Upgrade upgrade(Role::dialler, identity, out);
    for (;; out.clear()) {
      send(out);
      out.clear();
      std::string in = receive();
      if (in.empty()) throw std::runtime_error("the host hung up");
      if (auto secured = *upgrade.read(in, out)) {
        send(out);
        return std::move(secured->channel);
      }
    }
  }
};

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST_F(HostTest, ConnectsIdentifiesAndPings) {
  Node& a = add();
  Node& b = add({.agent = "other"}, KeyType::rsa);
  EXPECT_EQ(*connect(a, b.address.without_peer()), b.id);
  EXPECT_EQ(*connect(a, b.address.without_peer()), b.id);
  until([&] { return b.host->address_book().contains(a.id); });
  loop.run([&] {
    const PeerInfo& info = *a.host->peer(b.id);
    EXPECT_EQ(info.identity.agent, "other");
    EXPECT_TRUE(info.supports("echo"));
    EXPECT_EQ(info.link, Link::loopback);
    EXPECT_EQ(info.identity.observed_address, b.host->peer(a.id)->remote_address);
    EXPECT_EQ(b.host->address_book().addresses(a.id), std::vector{a.address.without_peer()});
    EXPECT_EQ(a.host->connection_count(), 1);
  });
  EXPECT_GT(*test::await<Duration>(loop, [&](const auto& done) { a.host->ping(b.id, 1min, done); }),
            0s);
}

TEST_F(HostTest, ListensAndDialsByName) {
  Node& a = add();
  Node& b = add();
  const auto port = std::to_string(b.address.tcp()->port);
  EXPECT_EQ(*connect(a, *Multiaddr::parse("localhost:" + port)), b.id);
  loop.run([&] {
    EXPECT_TRUE(fails(a.host->listen(b.address), ErrorCode::local_failure,
                      "port " + port + " is already in use"));
    EXPECT_TRUE(fails(a.host->listen(*Multiaddr::parse("/ip4/127.0.0.1/udp/0/quic-v1")),
                      ErrorCode::unsupported));
  });
}

TEST_F(HostTest, AFailedDialNamesTheAddressAndTheStep) {
  Node& a = add();
  Node& b = add();
  const Raw closed;
  const Multiaddr refusing = closed.bind();
  EXPECT_TRUE(fails(connect(a, refusing), ErrorCode::unreachable,
                    refusing.to_string() + ": connection refused"));

  const Raw silent;
  EXPECT_TRUE(fails(connect(add({.limits = {.handshake_timeout = 300ms}}), silent.listen()),
                    ErrorCode::timed_out, "accepted, but the peer said nothing"));

  const Raw web;
  const Multiaddr web_address = web.listen();
  const std::jthread server([&] {
    const Raw client{Socket(::accept(web.socket.get(), nullptr, nullptr))};
    client.send("HTTP/1.1 400\r\n");
    client.read_to_end();
  });
  EXPECT_TRUE(fails(connect(a, web_address), ErrorCode::unreachable, "does not speak libp2p"));

  const PeerId other = PrivateKey::generate().peer_id();
  EXPECT_TRUE(fails(connect(a, b.address.with_peer(other)), ErrorCode::unreachable,
                    "expected peer " + other.to_string() + ", but " + b.id.to_string()));
  EXPECT_TRUE(fails(connect(a, other), ErrorCode::unreachable, "no address is known"));
  EXPECT_TRUE(fails(connect(a, a.address), ErrorCode::invalid_argument, "itself"));
  EXPECT_TRUE(fails(connect(a, a.address.without_peer()), ErrorCode::invalid_argument, "itself"));
  // An empty label fails in the resolver, before any server is asked.
  EXPECT_TRUE(fails(connect(a, *Multiaddr::parse("/dns4/a..b/tcp/1")), ErrorCode::unreachable,
                    "cannot look up the name 'a..b'"));
}

TEST_F(HostTest, ASilentAddressDoesNotHoldUpTheNextAndDialsAreShared) {
  Node& a = add({.limits = {.handshake_timeout = 1h, .dial_stagger = 5ms}});
  Node& b = add();
  const Raw silent;
  const std::string packed = pack_addresses(std::vector{silent.listen(), b.address});
  loop.run([&] { a.host->address_book().add_unverified(b.id, packed, Link::loopback); });
  Call& first = open(a, b, "echo", "1");
  EXPECT_EQ(echoed(a, b, "2"), "2");
  until([&] { return first.data == "1"; });
  loop.run([&] {
    EXPECT_EQ(b.host->connection_count(), 1);
    EXPECT_EQ(a.host->address_book().addresses(b.id).front(), b.address.without_peer());
  });
}

TEST_F(HostTest, AsksForAddressesWhenAllHaveFailed) {
  Node& b = add();
  int searches = 0;
  Node& a = add({.events = {.find_addresses = [&](const PeerId&, auto done) {
                   ++searches;
                   done({b.address});
                 }}});
  const Raw closed;
  loop.run([&] { a.host->address_book().set_dialled(b.id, closed.bind()); });
  EXPECT_EQ(echoed(a, b, "found"), "found");
  EXPECT_EQ(searches, 1);
}

TEST_F(HostTest, ASearchMayDialWhileItsOwnDialWaits) {
  Node& guide = add();
  Node& b = add();
  Node* a = nullptr;
  const auto search = [&](const PeerId&, auto done) {
    a->host->connect(guide.address, [&b, done](const Result<PeerId>&) { done({b.address}); });
  };
  a = &add({.limits = {.max_dials = 1}, .events = {.find_addresses = search}});
  EXPECT_EQ(echoed(*a, b, "found"), "found");
}

TEST_F(HostTest, SimultaneousAndQueuedDialsAllSucceed) {
  std::vector<Node*> nodes(5);
  for (Node*& node : nodes) node = &add({.limits = {.max_dials = 2}});
  int connected = 0;
  loop.run([&] {
    for (Node* from : nodes) {
      for (Node* to : nodes) {
        from->host->connect(to->address,
                            [&](const Result<PeerId>& id) { connected += id ? 1 : 0; });
      }
    }
  });
  until([&] { return connected == 5 * 4; });
  EXPECT_EQ(echoed(*nodes[4], *nodes[0], "x"), "x");
}

TEST_F(HostTest, EvictsTheLeastRecentlyUsedIdleConnection) {
  Node& hub = add({.limits = {.max_connections = 2}});
  Node& busy = add();
  Node& idle = add();
  Node& third = add();
  join(hub, busy);
  open(hub, busy, "hold");
  join(hub, idle);
  Call& kept = open(hub, idle, "hold");
  until([&] { return kept.opened; });
  EXPECT_TRUE(fails(connect(hub, third.address), ErrorCode::refused,
                    "3 connections are over max_connections, 2"));

  loop.run([&] { kept.stream.set_idle(true); });
  EXPECT_TRUE(succeeds(connect(hub, third.address)));
  until([&] { return idle.lost.contains(hub.id); });
  loop.run([&] {
    EXPECT_EQ(hub.lost, (std::map<PeerId, Disconnect>{{idle.id, Disconnect::closed_by_us}}));
    EXPECT_EQ(idle.lost[hub.id], Disconnect::closed_by_peer);
    EXPECT_EQ(kept.stream.disconnect(), Disconnect::closed_by_us);
  });
}

TEST_F(HostTest, ClosesAnIdleConnectionAndDialsAgain) {
  Node& a = add({.limits = {.idle_timeout = 20ms}});
  Node& b = add();
  connect(a, b.address).value();
  until([&] { return a.lost.contains(b.id); });
  EXPECT_EQ(echoed(a, b, "again"), "again");
}

TEST_F(HostTest, GarbageAtEachLayerEndsOnlyThatConnection) {
  Node& a = add();
  Node& b = add();
  join(b, a);
  const std::string noise = Proposal("/noise").opening();
  for (const std::string& garbage :
       {test::random_bytes(100), noise.substr(0, 20) + std::string(12, '\xff'),
        noise + std::string("\0\3abc", 5), noise + std::string("\0\x20", 2) + std::string(32, 0)}) {
    const Raw raw;
    raw.connect(a.address);
    raw.send(garbage);
    raw.read_to_end();
  }
  for (const bool sealed : {false, true}) {
    const PrivateKey key = PrivateKey::generate();
    const Raw raw;
    SecureChannel channel = raw.secure(a.address, key);
    until([&] { return a.host->peer(key.peer_id()) != nullptr; });
    std::string scratch;
    const std::string garbage = std::string("\0\x20", 2) + test::random_bytes(32);
    raw.send(sealed ? channel.seal(garbage, scratch) : garbage);
    raw.read_to_end();
    loop.run([&] { EXPECT_EQ(a.lost.at(key.peer_id()), Disconnect::broken); });
  }
  EXPECT_EQ(echoed(b, a, "fine"), "fine");
  loop.run([&] { EXPECT_TRUE(b.lost.empty()); });
}

TEST_F(HostTest, DropsAPeerThatPingsAndNeverReads) {
  Node& a = add();
  const Raw raw;
  SecureChannel channel = raw.secure(a.address, PrivateKey::generate());
  std::string pings;
  for (int i = 0; i < 5000; ++i) {
    pings.append(Frame{Frame::kPing, Frame::kSyn}.encode().data(), Frame::kBytes);
  }
  for (std::string scratch; raw.send(channel.seal(pings, scratch));) {
  }
  until([&] { return a.log.find("bytes unread, over the limit") != std::string::npos; });
}

TEST_F(HostTest, BoundsHandshakes) {
  Node& a = add({.limits = {.max_handshakes = 1, .handshake_timeout = 1h}});
  std::array<Raw, 8> silent;
  for (const Raw& raw : silent) raw.connect(a.address);
  until(
      [&] { return a.log.find("2 handshakes at once are over max_handshakes, 1") != a.log.npos; });
  Node& b = add();
  while (!connect(b, a.address)) std::this_thread::sleep_for(100ms);  // until the first has stalled
  EXPECT_EQ(echoed(b, a, "in"), "in");
}

TEST_F(HostTest, AcceptsAgainAfterRunningOutOfDescriptors) {
  Node& a = add();
  const Raw raw;
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  join(add(), add());  // sanitizers need descriptors the first time they meet a type
  const rlimit none{0, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  raw.connect(a.address);
  until([&] { return a.log.find("too many open files") != std::string::npos; });
  setrlimit(RLIMIT_NOFILE, &before);
  raw.send(Proposal("/noise").opening());
  EXPECT_NE(raw.receive().find("/multistream/1.0.0"), std::string::npos);
}

TEST_F(HostTest, HostsOfOneProcessShareItsDescriptors) {
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit few{208, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &few);
  std::vector<Node*> hosts;
  const auto closed_in_a_mesh_of = [&](std::size_t size) {
    while (hosts.size() < size) {
      Node& added = add({.limits = {.max_connections = 64}});
      for (Node* other : hosts) join(added, *other);
      hosts.push_back(&added);
    }
    std::size_t closed = 0;
    loop.run([&] {
      for (const Node* host : hosts) {
        closed += host->lost.size();
        EXPECT_EQ(host->log.find("open files"), std::string::npos);
      }
    });
    return closed;
  };
  EXPECT_EQ(closed_in_a_mesh_of(9), 0);
  EXPECT_FALSE(are_descriptors_scarce());
  EXPECT_EQ(closed_in_a_mesh_of(11), 0);  // 110 sockets: over half, but all are in use
  EXPECT_TRUE(are_descriptors_scarce());
  EXPECT_GT(closed_in_a_mesh_of(16), 0);  // 240 would not fit
  setrlimit(RLIMIT_NOFILE, &before);
}

TEST_F(HostTest, ClosingFailsAllThatIsPendingAndLeavesNoSocket) {
  const Raw silent;
  const Multiaddr nowhere = silent.listen();
  const auto before = open_descriptors();
  Node& a = add();
  Node& b = add();
  join(a, b);
  Call& call = open(a, b, "hold", test::random_bytes(1 << 20));
  std::vector<Result<PeerId>> dials;
  const auto note = [&](const Result<PeerId>& outcome) { dials.push_back(outcome); };
  loop.run([&] { a.host->connect(nowhere, note); });
  loop.run([&] {
    a.host->connect(b.id, note);
    a.host->close();
    EXPECT_EQ(dials.size(), 2);
    EXPECT_TRUE(fails(call.outcome, ErrorCode::cancelled));
    EXPECT_TRUE(fails(call.stream.write("late"), ErrorCode::cancelled));
  });
  for (const auto& dial : dials) EXPECT_TRUE(fails(dial, ErrorCode::cancelled));
  EXPECT_TRUE(fails(connect(a, b.address), ErrorCode::cancelled));
  until([&] { return b.lost.contains(a.id); });
  loop.run([&] { b.host.reset(); });
  EXPECT_EQ(open_descriptors(), before);
}

TEST_F(HostTest, ItsOwnCallbacksMayDestroyIt) {
  Node& b = add();
  Node* a = nullptr;
  const auto destroy = [&](const auto&...) { a->host.reset(); };
  for (const HostEvents& events :
       {HostEvents{.on_connected = destroy}, {.on_identified = destroy}}) {
    a = &add({.events = events});
    EXPECT_TRUE(fails(connect(*a, b.address), ErrorCode::cancelled));
  }
  a = &add({.events = {.find_addresses = destroy}});
  EXPECT_TRUE(fails(connect(*a, b.id), ErrorCode::cancelled));

  a = &add();
  loop.run([&] { a->host->add_handler("quit", destroy).value(); });
  join(b, *a);
  EXPECT_TRUE(fails(finished(open(b, *a, "quit", "now")), ErrorCode::unreachable));
}

}  // namespace
}  // namespace hivekad::net
