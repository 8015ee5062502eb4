// Plain requests, and messages that are no good.

#include <gmock/gmock.h>

#include "hivemind/client.hpp"

namespace hivekad::test {
namespace {

using ControlRequests = Controlled;
using testing::HasSubstr;

std::string location_of(const Node& node) {
  return Address::parse(node.addresses().at(0))->location_bytes;
}

std::string connect(const PeerId& peer, std::string_view address = {}) {
  const std::string hint = address.empty() ? "" : bytes_field(2, address);
  return request(1, 2, bytes_field(1, peer.bytes()) + hint);
}

TEST_F(ControlRequests, IdentifyGivesBinaryAddresses) {
  const std::string reply = ask(number_field(1, 0));
  const Fields identity = Fields(reply).message(4);
  EXPECT_EQ(identity.bytes(1), node_.peer_id().bytes());
  const std::uint16_t port = Address::parse(node_.addresses().at(0))->port;
  const std::string loopback{
      4, 127, 0, 0, 1, 6, static_cast<char>(port >> 8), static_cast<char>(port)};
  EXPECT_THAT(identity.repeated(2), testing::ElementsAre(loopback));
}

TEST_F(ControlRequests, ConnectListAndDisconnect) {
  Node stranger = Node::start({.transport_only = true}).value();
  const auto listed_at = [&] {
    const std::string reply = ask(number_field(1, 5));
    for (const std::string_view peer : Fields(reply).repeated(6)) {
      if (Fields(peer).bytes(1) == stranger.peer_id().bytes()) {
        return std::string(Fields(peer).bytes(2));
      }
    }
    return std::string();
  };
  EXPECT_EQ(verdict_of(ask(connect(stranger.peer_id()))), "routing: not found");
  EXPECT_EQ(verdict_of(ask(connect(stranger.peer_id(), location_of(stranger)))), "ok");
  EXPECT_EQ(listed_at(), location_of(stranger));

  // Peer routing may dial the stranger again, so the test looks at a stream of the old connection.
  Endpoint endpoint(stranger);
  endpoint
      .add_stream_handler(
          "wait", [](const Caller&, Stream& stream) { EXPECT_FALSE(stream.read(1, {kPatience})); })
      .value();
  const Client stream(path_);
  ASSERT_EQ(verdict_of(stream.ask(open_stream(stranger.peer_id(), "wait"))), "ok");
  EXPECT_EQ(verdict_of(ask(request(7, 7, bytes_field(1, stranger.peer_id().bytes())))), "ok");
  EXPECT_TRUE(stream.has_ended());
}

TEST_F(ControlRequests, ConnectFindsAPeerByItsId) {
  const Node other = join(peer_, {.transport_only = true});
  EXPECT_TRUE(eventually([&] { return verdict_of(ask(connect(other.peer_id()))) == "ok"; }));
  EXPECT_EQ(verdict_of(ask(connect(node_.peer_id()))), "failed to dial: dial to self attempted");
}

TEST_F(ControlRequests, BadOnesAreAnsweredAndTheConnectionGoesOn) {
  const Client client(path_);
  const auto error_of = [&](std::string_view message) { return verdict_of(client.ask(message)); };
  EXPECT_EQ(error_of(""), "the message is not a request");
  EXPECT_EQ(error_of("\xff\xff\xff"), "the message is not a request");
  EXPECT_EQ(error_of(number_field(1, 8)), "requests of type 8 are not supported");
  EXPECT_THAT(error_of(request(1, 2, bytes_field(1, "nonsense"))), HasSubstr("peer id"));
  EXPECT_EQ(error_of(request(2, 3, bytes_field(1, peer_.peer_id().bytes()))),
            "the request names no protocol");
  EXPECT_EQ(error_of(request(3, 4, bytes_field(1, location_of(peer_)) + bytes_field(2, "name"))),
            "a stream handler's address must be /unix/PATH");
  EXPECT_EQ(error_of(std::string((4 << 20) + 1, 'x')),
            "a message of 4194305 bytes is over the limit of 4194304");
  EXPECT_EQ(error_of(number_field(1, 0)), "ok");
}

TEST_F(ControlRequests, AHugeLengthTakesNoMemoryAndABrokenOneEndsTheConnection) {
  const Client huge(path_);
  huge.write(std::string(Varint(std::uint64_t{1} << 60).bytes()) + std::string(100, 'x'));
  EXPECT_THAT(verdict_of(huge.receive()), HasSubstr("over the limit"));
  const Client broken(path_);
  broken.write(std::string(11, '\xff'));
  EXPECT_TRUE(broken.has_ended());
}

}  // namespace
}  // namespace hivekad::test
