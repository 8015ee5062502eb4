#include <gtest/gtest.h>

#include <hivekad/text.hpp>

#include "core/keys.hpp"
#include "net/address_book.hpp"
#include "net/harness.hpp"
#include "support/results.hpp"

namespace hivekad::net {
namespace {

using test::fails;

Multiaddr at(std::string_view text) {
  return *Multiaddr::parse(text);
}

PeerId someone() {
  return PrivateKey::generate().peer_id();
}

TEST(Multiaddr, RoundTripsThroughTextAndBytes) {
  const std::string id = someone().to_string();
  for (const std::string& text :
       std::vector<std::string>{"/ip4/10.0.0.1/tcp/4001/p2p/" + id, "/ip6/2001:db8::1/tcp/0",
                                "/dns6/a.example/tcp/1/wss",
                                "/ip4/10.0.0.1/udp/9/quic-v1/webtransport/certhash/uEiDDq4_x",
                                "/dns4/localhost/tcp/65535/p2p/" + id + "/p2p-circuit"}) {
    EXPECT_EQ(Multiaddr::from_bytes(at(text).bytes())->to_string(), text);
  }
  EXPECT_EQ(to_hex(at("/ip4/127.0.0.1/udp/1234").bytes()), "047f000001910204d2");
}

TEST(Multiaddr, ReadsWhatPeopleType) {
  const std::string id = someone().to_string();
  const Multiaddr full = at("/ip4/10.0.0.1/tcp/80/p2p/" + id);
  EXPECT_EQ(at(" /ip4/10.0.0.1/tcp/80/ipfs/" + id + "/\r\n"), full);
  EXPECT_EQ(at("10.0.0.1:80/p2p/" + id), full);
  EXPECT_EQ(at("[::1]:80").to_string(), "/ip6/::1/tcp/80");
  EXPECT_EQ(at("seed.example:80").to_string(), "/dns/seed.example/tcp/80");
  EXPECT_EQ(full.peer()->to_string(), id);
  EXPECT_EQ(full.without_peer().with_peer(*full.peer()), full);
  EXPECT_EQ(full.tcp()->port, 80);
  EXPECT_FALSE(at("/ip4/10.0.0.1/tcp/80/ws").tcp());
  EXPECT_FALSE(at(full.to_string() + "/p2p-circuit").tcp());
}

TEST(Multiaddr, KnowsZonesAndDnsaddrs) {
  const Multiaddr zoned = at("[fe80::1%eth0]:80");
  EXPECT_EQ(zoned.to_string(), "/ip6zone/eth0/ip6/fe80::1/tcp/80");
  EXPECT_EQ(Multiaddr(*zoned.tcp()), zoned);
  EXPECT_TRUE(zoned.is_private());
  EXPECT_EQ(pack_addresses({&zoned, 1}, Link::network), "");
  EXPECT_FALSE(at("/ip6zone/eth0/ip4/10.0.0.1/tcp/80").tcp());
  EXPECT_EQ(at("/dnsaddr/seed.test").with_peer(someone()).dnsaddr(), "seed.test");
  EXPECT_FALSE(at("/dnsaddr/seed.test/tcp/80").is_direct());
}

TEST(Multiaddr, SaysWhatIsWrong) {
  for (const auto& [text, why] : std::map<std::string, std::string>{
           {"/ip4/10.0.0.1/tcp/123456", "port 123456 is out of range"},
           {"host:-1", "'-1' is not a port number"},
           {"/ip4/10.0.0.256/tcp/1", "not an IPv4 address"},
           {"/ip4/10.0.0.1/tcp", "/tcp needs a value"},
           {"/ip5/x", "'ip5' is not a known protocol"},
           {"/ip4/10.0.0.1//tcp/1", "two slashes"},
           {"/dns/a\x1b/tcp/1", "not a host name"},
           {"/p2p/0", "not a peer id"},
           {"::1:80", "needs brackets"},
           {"host", "expected HOST:PORT"},
           {" ", "empty"}}) {
    EXPECT_TRUE(fails(Multiaddr::parse(text), ErrorCode::invalid_argument, why)) << text;
  }
  EXPECT_TRUE(fails(Multiaddr::from_bytes("\4\1\2"), ErrorCode::malformed));
  EXPECT_TRUE(fails(Multiaddr::from_bytes("\x35\1\x1b"), ErrorCode::malformed));
}

TEST(Multiaddr, KnowsItsScope) {
  for (const char* text : {"127.9.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"}) {
    EXPECT_TRUE(at(text).is_loopback()) << text;
  }
  for (const char* text : {"10.0.0.1:1", "172.31.0.1:1", "100.64.0.1:1", "[fd00::1]:1"}) {
    EXPECT_TRUE(at(text).is_private() && !at(text).is_loopback()) << text;
  }
  for (const char* text : {"172.32.0.1:1", "[2001:db8::1]:1", "seed.example:1"}) {
    EXPECT_FALSE(at(text).is_private()) << text;
  }
  EXPECT_TRUE(at("[::]:1").is_unspecified());
}

TEST(AddressBook, BridgesCrowdNothingOut) {
  std::vector<Multiaddr> listed;
  listed.reserve(42);
  for (int i = 0; i < 40; ++i) listed.push_back(at("172.17." + std::to_string(i) + ".1:7"));
  listed.push_back(at("[2001:db8::1]:7"));
  listed.push_back(at("10.0.0.1:7"));
  AddressBook book(2);
  const PeerId peer = someone();
  book.set_own(peer, listed, Link::network, at("10.0.0.1:50000"));
  EXPECT_EQ(book.addresses(peer).at(0), at("10.0.0.1:7"));
  EXPECT_EQ(book.addresses(peer).at(1), at("[2001:db8::1]:7"));
}

TEST(AddressBook, HearsayNeverDisplacesWhatWeKnow) {
  AddressBook book(2);
  const PeerId peer = someone();
  const std::vector own{at("10.0.0.1:1"), at("10.0.0.2:1")};
  book.set_own(peer, own, Link::network);
  book.set_dialled(peer, own[1]);
  for (int port = 1; port < 50; ++port) {
    const auto lie = pack_addresses(std::vector{at("10.6.6.6:" + std::to_string(port))});
    book.add_unverified(peer, lie, Link::network);
    book.add_unverified(someone(), lie, Link::network);
  }
  EXPECT_EQ(book.size(), 3);
  EXPECT_EQ(book.addresses(peer).size(), 2 + AddressBook::kMaxUnverified);
  EXPECT_EQ(book.addresses(peer)[2], at("10.6.6.6:49"));
  EXPECT_EQ(unpack_addresses(book.packed(peer, Link::network)), (std::vector{own[1], own[0]}));
}

TEST(AddressBook, EvictsTheOldestThatIsNotPinned) {
  AddressBook book(2);
  const std::vector peers{someone(), someone(), someone()};
  book.pin_if([&](const PeerId& peer) { return peer == peers[0]; });
  for (const PeerId& peer : peers) book.set_dialled(peer, at("10.0.0.1:1"));
  EXPECT_TRUE(book.contains(peers[0]));
  EXPECT_FALSE(book.contains(peers[1]));
  EXPECT_TRUE(book.contains(peers[2]));
}

TEST(AddressBook, KeepsLoopbackAddressesOnLoopback) {
  AddressBook book(8);
  const std::vector both{at("127.0.0.1:1"), at("10.0.0.1:1")};
  const std::string packed = pack_addresses(both) + pack_addresses(std::vector{at("0.0.0.0:1")});
  const PeerId near = someone();
  const PeerId far = someone();
  book.add_unverified(near, packed + "\2junk", Link::loopback);
  book.add_unverified(far, packed, Link::network);
  EXPECT_EQ(unpack_addresses(book.packed(near, Link::loopback)), both);
  EXPECT_EQ(unpack_addresses(book.packed(near, Link::network)), std::vector{both[1]});
  EXPECT_EQ(book.addresses(far), std::vector{both[1]});
}

}  // namespace
}  // namespace hivekad::net
