#include <algorithm>

#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

TEST(Reachability, IsUnknownOnOneMachine) {
  std::vector<Node> nodes = swarm_of(2);
  EXPECT_EQ(nodes[1].reachability(), Reachability::unknown);
  EXPECT_EQ(client_of(nodes[0]).reachability(), Reachability::unreachable);
  EXPECT_EQ(join(nodes[0], {.reachability = Reachability::direct}).reachability(),
            Reachability::direct);
}

TEST(Reachability, AnUnreachableNodeWorksButHoldsNothing) {
  Node seed = Node::start().value();
  Node hidden = join(seed, {.reachability = Reachability::unreachable});
  ASSERT_TRUE(succeeds(hidden.store("key", 1)));
  EXPECT_TRUE(seed.get("key"));
  EXPECT_TRUE(seed.peers().empty());
}

TEST(Reachability, ARelayedNodeIsReachedUntilItsRelayGoes) {
  Node seed = Node::start().value();
  Node relay = Node::start({.relay = {.serve = true}}).value();
  Node hidden = join(
      seed, {.relay = {.relays = relay.addresses()}, .reachability = Reachability::unreachable});
  const std::string circuit =
      relay.addresses()[0] + "/p2p-circuit/p2p/" + hidden.peer_id().to_string();
  const auto is_announced = [&] { return std::ranges::count(hidden.addresses(), circuit) == 1; };
  ASSERT_TRUE(eventually(is_announced));
  EXPECT_EQ(hidden.reachability(), Reachability::relayed);

  // Only the node itself can have said this.
  EXPECT_TRUE(
      fails(Node::start({.initial_peers = {circuit}}), ErrorCode::unreachable, "holds no records"));

  relay.stop();
  EXPECT_TRUE(eventually([&] { return !is_announced(); }));
  seed.stop();
  EXPECT_TRUE(eventually([&] { return hidden.reachability() == Reachability::unreachable; }));
}

TEST(Reachability, BadOptionsAreNamed) {
  const auto refused = [](const NodeOptions& options, std::string_view text) {
    return fails(Node::start(options), ErrorCode::invalid_argument, text);
  };
  EXPECT_TRUE(refused({.relay = {.max_circuits = 0}}, "max_circuits must be above zero"));
  EXPECT_TRUE(refused({.relay = {.max_circuit_duration = 0s}}, "max_circuit_duration"));
  EXPECT_TRUE(refused({.relay = {.relays = {"/ip4/127.0.0.1/udp/1/quic-v1"}}}, "plain TCP"));
  EXPECT_TRUE(refused({.relay = {.enabled = false, .auto_relay = true}}, "turned off"));
  EXPECT_TRUE(refused({.reachability = Reachability::relayed}, "assumed to be relayed"));
}

}  // namespace
}  // namespace hivekad::test
