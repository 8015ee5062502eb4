#include "core/keys.hpp"
#include "core/swarm_key.hpp"
#include "node/swarm.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

class PrivateSwarm : public testing::Test {
 protected:
  std::filesystem::path key(const std::string& name) {
    if (!exists(dir_ / name)) SwarmKey::generate().save(dir_ / name).value();
    return dir_ / name;
  }

  PeerId id(const std::string& name) {
    return load_or_create_key(dir_ / name, KeyType::ed25519)->peer_id();
  }

  /// For the node with the identity of that name, which allows those of the other names.
  NodeOptions as(const std::string& name, const std::vector<std::string>& allowed = {}) {
    NodeOptions options{.identity_file = dir_ / name};
    for (const std::string& other : allowed) options.allowed_peers.push_back(id(other));
    return options;
  }

  static Result<Node> through(const std::string& address, NodeOptions options) {
    options.initial_peers = {address};
    return Node::start(options);
  }

  static Node start_relay(NodeOptions options) {
    options.relay.serve = true;
    return Node::start(options).value();
  }

  /// Makes the node reachable only through the relay, and gives that address.
  static std::pair<Node, std::string> hide(const Node& relay, NodeOptions options) {
    options.relay.relays = relay.addresses();
    options.reachability = Reachability::unreachable;
    Node node = join(relay, std::move(options));
    EXPECT_TRUE(eventually([&] { return node.reachability() == Reachability::relayed; }));
    std::string circuit = relay.addresses()[0] + "/p2p-circuit/p2p/" + node.peer_id().to_string();
    return {std::move(node), std::move(circuit)};
  }

 private:
  TempDir dir_;
};

TEST_F(PrivateSwarm, AKeyLetsInOnlyItsHolders) {
  std::vector<Node> nodes = swarm_of(3, {.swarm_key_file = key("ours")});
  const std::string seed = nodes[0].addresses()[0];
  ASSERT_TRUE(succeeds(nodes[1].store("key", "value")));
  EXPECT_TRUE(succeeds(through(seed, {.listen = {}, .swarm_key_file = key("ours")})->get("key")));

  EXPECT_TRUE(fails(through(seed, {}), ErrorCode::unreachable, "may be private, and need a"));
  EXPECT_TRUE(fails(through(seed, {.swarm_key_file = key("other")}), ErrorCode::unreachable,
                    "may be private, with another swarm key"));
  const Node open = Node::start().value();
  EXPECT_TRUE(fails(through(open.addresses()[0], {.swarm_key_file = key("ours")}),
                    ErrorCode::unreachable, "no key at all"));

  NodeOptions unjoined{.initial_peers = {seed}, .wait_for_join = false};
  Node outsider = Node::start(unjoined).value();
  EXPECT_FALSE(outsider.get("key"));
  static_cast<void>(outsider.store("other", 1));
  EXPECT_TRUE(fails(nodes[0].get("other"), ErrorCode::not_found));
}

TEST_F(PrivateSwarm, AListHoldsInBothDirections) {
  Node seed = Node::start(as("seed", {"member"})).value();
  Node member = join(seed, as("member", {"seed"}));
  ASSERT_TRUE(succeeds(member.store("key", 1)));
  EXPECT_TRUE(succeeds(seed.get("key")));

  const std::string address = seed.addresses()[0];
  EXPECT_TRUE(fails(through(address, {}), ErrorCode::unreachable, "the swarm may be private"));
  EXPECT_TRUE(fails(through(address, as("outsider")), ErrorCode::unreachable,
                    "allow list that lacks " + id("outsider").to_string()));

  const Node open = Node::start().value();
  const std::string named = open.addresses()[0];
  for (const std::string& target : {named, named.substr(0, named.find("/p2p"))}) {
    EXPECT_TRUE(fails(through(target, {.allowed_peers = {id("seed")}}), ErrorCode::unreachable,
                      "not on this node's allow list"));
  }
  EXPECT_TRUE(fails(Node::start({.allowed_peers = {PeerId()}}), ErrorCode::invalid_argument));
}

TEST_F(PrivateSwarm, ATwinIsStillFoundOut) {
  const auto member = [&](const std::string& name) {
    NodeOptions options = as(name, {"seed", "twin"});
    options.swarm_key_file = key("ours");
    return options;
  };
  Node seed = Node::start(member("seed")).value();
  const Node first = join(seed, member("twin"));
  ASSERT_TRUE(eventually([&] { return seed.peers().size() == 1; }));
  EXPECT_TRUE(fails(through(seed.addresses()[0], member("twin")), ErrorCode::local_failure,
                    "is in use by another node"));
}

// A hidden node cannot be a seed. "holds no records" shows that it was reached all the same.

TEST_F(PrivateSwarm, TheKeyHoldsInsideACircuit) {
  const NodeOptions options{.swarm_key_file = key("ours")};
  const Node relay = start_relay(options);
  const auto [hidden, circuit] = hide(relay, options);
  EXPECT_TRUE(succeeds(through(circuit, options)));
  EXPECT_TRUE(fails(through(circuit, {}), ErrorCode::unreachable, "may be private"));
}

TEST_F(PrivateSwarm, TheListHoldsAtTheRelayAndBehindIt) {
  const Node relay = start_relay(as("relay", {"hidden", "friend", "neighbour"}));
  const auto [hidden, circuit] = hide(relay, as("hidden", {"relay", "friend", "far"}));
  EXPECT_TRUE(succeeds(through(circuit, as("friend"))));
  for (const char* name : {"neighbour", "far"}) {
    EXPECT_TRUE(fails(through(circuit, as(name)), ErrorCode::unreachable,
                      "allow list that lacks " + id(name).to_string()));
  }
}

}  // namespace
}  // namespace hivekad::test
