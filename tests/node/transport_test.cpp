// What a node offers to protocols other than its own DHT.

#include <array>
#include <atomic>
#include <future>
#include <optional>

#include <unistd.h>

#include <hivekad/files.hpp>

#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

std::string greet(const Caller& /*caller*/, std::string_view /*request*/) {
  return "hello";
}

TEST(TransportOnly, LeavesTheDhtsNamesFreeAndFindsPeersByTheirIds) {
  std::vector<Node> nodes = swarm_of(3, {.transport_only = true});
  Endpoint server(nodes[1]);
  ASSERT_TRUE(succeeds(server.add_unary_handler("DHTProtocol.rpc_ping", greet)));
  Endpoint client(nodes[2]);
  EXPECT_TRUE(eventually(
      [&] { return succeeds(client.call_unary(nodes[1].peer_id(), "DHTProtocol.rpc_ping", "")); }));
  EXPECT_FALSE(Inspector(nodes[2]).identify(nodes[0].peer_id())->is_native);
  EXPECT_TRUE(fails(nodes[1].store("key", 1), ErrorCode::unreachable));
  EXPECT_TRUE(fails(nodes[1].get("key"), ErrorCode::unreachable));
}

TEST(TransportOnly, NeedsOneSeedAndComesBackToIt) {
  const std::string dead = Node::start()->addresses().at(0);
  EXPECT_TRUE(fails(Node::start({.initial_peers = {dead}, .transport_only = true}),
                    ErrorCode::unreachable, "connection refused"));
  Node seed = Node::start().value();
  const NodeOptions options{
      .initial_peers = {dead, seed.addresses().at(0)}, .transport_only = true, .seed_retry = 100ms};
  const Node node = Node::start(options).value();
  seed.disconnect(node.peer_id());
  EXPECT_TRUE(eventually([&] { return seed.connections().size() == 1; }));
  EXPECT_TRUE(seed.peers().empty());
}

TEST(PetalsCheck, GivesWayToAHandlerAndComesBack) {
  const std::string name = "ReachabilityProtocol.rpc_check";
  std::vector<Node> nodes = swarm_of(2);
  Endpoint server(nodes[0]);
  Endpoint client(nodes[1]);
  const auto check = [&] { return client.call_unary(nodes[0].peer_id(), name, ""); };
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(fails(check(), ErrorCode::handler_failed, "names no peer"));
    ASSERT_TRUE(succeeds(server.add_unary_handler(name, greet)));
    EXPECT_TRUE(fails(server.add_unary_handler(name, greet), ErrorCode::invalid_argument));
    EXPECT_EQ(check().value(), "hello");
    EXPECT_TRUE(server.remove_handler(name));
  }
}

TEST(Reachability, ANodeThatDoesNotListenCanHoldRecordsThroughARelay) {
  Node relay = Node::start({.relay = {.serve = true}}).value();
  Node hidden =
      join(relay, {.listen = {}, .relay = {.auto_relay = true, .hold_when_relayed = true}});
  ASSERT_TRUE(eventually([&] { return relay.peers().size() == 1; }));
  Node writer = client_of(relay);
  EXPECT_TRUE(eventually([&] { return writer.store("key", 1).replicas == 2; }));
  EXPECT_EQ(hidden.status().records, 1);
  relay.stop();
  EXPECT_TRUE(eventually([&] { return !hidden.status().holds_records; }));
}

TEST(ByteSink, LeavesWhatItDoesNotTakeForTheNextRead) {
  std::vector<Node> nodes = swarm_of(2);
  Endpoint server(nodes[0]);
  server
      .add_stream_handler("words",
                          [](const Caller&, Stream& stream) {
                            for (const char* word : {"one ", "two ", "three"})
                              stream.write(word).value();
                          })
      .value();
  Endpoint client(nodes[1]);
  Stream stream = client.open_stream(nodes[0].peer_id(), "words").value();
  EXPECT_EQ(stream.remote_address(), Address::parse(nodes[0].addresses().at(0))->location);

  std::string taken;
  const auto read_up_to = [&](std::size_t size) {
    const auto sink = [&taken, size](std::string_view bytes) {
      const std::string_view part = bytes.substr(0, size - taken.size());
      taken += part;
      return part.size();
    };
    const auto promise = std::make_shared<std::promise<Result<>>>();
    stream.async_read_into(sink, [promise](const Result<>& end) { promise->set_value(end); });
    return promise->get_future().get();
  };
  EXPECT_TRUE(succeeds(read_up_to(6)));
  EXPECT_EQ(stream.read(1).value(), "o");
  EXPECT_TRUE(fails(read_up_to(100), ErrorCode::closed));
  EXPECT_EQ(taken, "one tw three");
}

TEST(DescriptorWatch, RunsItsTaskOnTheLoop) {
  Node node = Node::start().value();
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const Descriptor reading(ends[0]);
  const Descriptor writing(ends[1]);
  std::optional<DescriptorWatch> watch;
  std::atomic<bool> has_run_on_loop = false;
  node.run([&] {
    watch.emplace(node, reading.get());
    watch->when_readable([&] { has_run_on_loop = node.is_on_loop(); });
  });
  EXPECT_EQ(::write(writing.get(), "x", 1), 1);
  EXPECT_TRUE(eventually([&] { return has_run_on_loop.load(); }));
  node.run([&] { watch.reset(); });
}

}  // namespace
}  // namespace hivekad::test
