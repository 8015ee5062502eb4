// Starting, joining, restarting and stopping.

#include <atomic>
#include <filesystem>
#include <future>
#include <iterator>
#include <optional>
#include <string>

#include "node/swarm.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

std::string without_peer(const std::string& address) {
  return address.substr(0, address.find("/p2p/"));
}

long count_entries(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

/// Keeps a node's loop busy, so that its peers find it connected and silent.
class Freeze {
 public:
  explicit Freeze(Node& node) {
    const auto frozen = std::make_shared<std::promise<void>>();
    node.async_join({}, [frozen, thawed = thaw_.get_future().share()](const Result<>& /*joined*/) {
      frozen->set_value();
      thawed.wait();
    });
    frozen->get_future().wait();
  }
  ~Freeze() { thaw_.set_value(); }

 private:
  std::promise<void> thaw_;
};

TEST(Start, NamesWhatIsWrongWithItsOptions) {
  const auto start = [](const NodeOptions& options) { return Node::start(options); };
  EXPECT_TRUE(fails(start({.listen = {"127.0.0.1:123456"}}), ErrorCode::invalid_argument, "65535"));
  EXPECT_TRUE(fails(start({.initial_peers = {"/ip4/x"}}), ErrorCode::invalid_argument, "/ip4/x"));
  EXPECT_TRUE(fails(start({.replicas = 21}), ErrorCode::invalid_argument, "from 1 to 20"));
  EXPECT_TRUE(fails(start({.listen = {"/ip4/127.0.0.1/udp/0/quic-v1"}}),
                    ErrorCode::invalid_argument, "only TCP"));

  const Node first = Node::start().value();
  EXPECT_TRUE(fails(start({.listen = {without_peer(first.addresses().at(0))}}),
                    ErrorCode::local_failure, "in use"));
}

TEST(Start, SaysWhyEachSeedFailed) {
  Node gone = Node::start().value();
  const std::string closed = gone.addresses().at(0);
  const Node other = Node::start().value();
  const std::string impostor =
      without_peer(other.addresses().at(0)) + "/p2p/" + Node::start()->peer_id().to_string();
  gone.stop();

  const auto joined = Node::start({.initial_peers = {closed, impostor}});
  EXPECT_TRUE(fails(joined, ErrorCode::unreachable, without_peer(closed)));
  EXPECT_TRUE(fails(joined, ErrorCode::unreachable, "refused"));
  EXPECT_TRUE(fails(joined, ErrorCode::unreachable, other.peer_id().to_string()));
  EXPECT_TRUE(succeeds(Node::start({.initial_peers = {closed, other.addresses().at(0)}})));
}

TEST(Start, ASeedMayBeGivenItsOwnAddress) {
  const TempDir folder;
  const std::string address = Node::start({.data_dir = folder.path()})->addresses().at(0);
  for (const std::string& seed : {address, without_peer(address)}) {
    EXPECT_TRUE(succeeds(Node::start({.initial_peers = {seed}, .data_dir = folder.path()})));
  }
}

TEST(Start, ANodeThatNeedNotWaitJoinsOnceItsSeedIsUp) {
  const TempDir folder;
  const auto seeds = Node::start({.data_dir = folder.path()})->addresses();
  Node early = Node::start({.initial_peers = seeds, .wait_for_join = false}).value();
  EXPECT_TRUE(fails(early.join(), ErrorCode::unreachable));
  ASSERT_TRUE(early.store("k", 1).local_only);

  Node seed = Node::start({.data_dir = folder.path()}).value();
  EXPECT_TRUE(eventually([&] { return !seed.peers().empty(); }));
  EXPECT_EQ(seed.get("k")->value, Value(1));
}

TEST(Restart, KeepsTheIdentityThePortTheRecordsAndThePeers) {
  const TempDir folder;
  const Node seed = Node::start().value();
  Node node = join(seed, {.data_dir = folder.path()});
  const auto addresses = node.addresses();
  ASSERT_TRUE(succeeds(node.store("k", 1)));
  EXPECT_TRUE(fails(Node::start({.data_dir = folder.path()}), ErrorCode::local_failure, "in use"));
  node.stop();

  Node again = Node::start({.data_dir = folder.path()}).value();
  EXPECT_EQ(again.addresses(), addresses);
  EXPECT_EQ(again.node_id(), node.node_id());
  const auto holders = again.holders("k").value();
  ASSERT_EQ(holders.size(), 2);
  EXPECT_TRUE(holders[0].up_to_date && holders[1].up_to_date);
}

TEST(Restart, TakesAnotherPortIfTheRememberedOneIsTaken) {
  const TempDir folder;
  const std::string old = without_peer(Node::start({.data_dir = folder.path()})->addresses().at(0));
  const Node squatter = Node::start({.listen = {old}}).value();
  EXPECT_NE(without_peer(Node::start({.data_dir = folder.path()})->addresses().at(0)), old);
}

TEST(Stop, HandsRecordsOverAndLeavesNoContactBehind) {
  auto nodes = swarm_of(3, {.replicas = 1});
  for (int i = 0; i < 50; ++i) ASSERT_TRUE(succeeds(nodes[0].store(i, i)));
  client_of(nodes[0]).stop();
  nodes[1].stop();
  nodes[2].stop();
  EXPECT_TRUE(eventually([&] { return nodes[0].peers().empty(); }));
  for (int i = 0; i < 50; ++i) EXPECT_EQ(nodes[0].get(i)->value, Value(i));
}

TEST(Stop, EndsPendingCallsAndRefusesLaterOnes) {
  Node seed = Node::start().value();
  Node client = join(seed, {.listen = {}, .request_timeout = 1h});
  const Freeze freeze(seed);
  EXPECT_TRUE(fails(client.get("k", {.timeout = 20ms}), ErrorCode::timed_out, "0.02 s"));

  std::atomic<int> cancelled = 0;
  const auto count = [&](const GetResult& found) {
    cancelled += fails(found, ErrorCode::cancelled) ? 1 : 0;
  };
  for (int i = 0; i < 100; ++i) client.async_get(i, {.timeout = Duration::max()}, count);
  auto blocked =
      std::async(std::launch::async, [&] { return client.store("k", 1, {.timeout = 1h}); });
  client.stop();
  EXPECT_EQ(cancelled, 100);
  EXPECT_TRUE(fails(blocked.get(), ErrorCode::cancelled));

  client.async_get("k", {}, count);
  EXPECT_EQ(cancelled, 101);
  EXPECT_TRUE(client.addresses().empty());
  client.stop();
}

TEST(Stop, EveryCallThatRacesWithItIsAnsweredOnce) {
  const Node seed = Node::start().value();
  for (int round = 0; round < 20; ++round) {
    Node node = join(seed);
    std::atomic<int> made = 0;
    std::atomic<int> answered = 0;
    std::jthread caller([&] {
      for (; made < 200; ++made) {
        node.async_store(made.load(), 1, {}, [&](const StoreResult& /*stored*/) { ++answered; });
      }
    });
    while (made < 10 * round) std::this_thread::yield();
    node.stop();
    caller.join();
    ASSERT_EQ(answered, 200);
  }
}

TEST(Stop, LeavesNoThreadOrDescriptor) {
  Node::start().value().stop();  // whatever libraries open once
  const long threads = count_entries("/proc/self/task");
  const long descriptors = count_entries("/proc/self/fd");
  EXPECT_TRUE(succeeds(swarm_of(4)[0].store("k", 1)));
  EXPECT_EQ(count_entries("/proc/self/fd"), descriptors);
  EXPECT_TRUE(eventually([&] { return count_entries("/proc/self/task") <= threads; }));
}

TEST(Callbacks, ABlockingCallFromOneFailsAtOnce) {
  Node node = Node::start().value();
  std::promise<GetResult> inner;
  node.async_join({}, [&](const Result<>& /*joined*/) { inner.set_value(node.get("k")); });
  EXPECT_TRUE(fails(inner.get_future().get(), ErrorCode::would_deadlock));
}

TEST(Callbacks, OneThatThrowsIsLoggedAndHarmsNothing) {
  std::promise<std::string> logged;
  const LogSink sink = [&](LogLevel /*level*/, std::string_view line) {
    logged.set_value(std::string(line));
  };
  Node node = Node::start({.log = sink, .log_level = LogLevel::error}).value();
  node.async_store("k", 1, {},
                   [](const StoreResult& /*stored*/) { throw std::runtime_error("boom\n"); });
  EXPECT_TRUE(logged.get_future().get().ends_with("boom\\n"));
  EXPECT_EQ(node.get("k")->value, Value(1));
}

TEST(Callbacks, OneMayDestroyItsNode) {
  Node seed = Node::start().value();
  std::optional<Node> node = join(seed);
  std::promise<void> called;
  node->async_store("k", 1, {},
                    [&, returned = called.get_future().share()](const StoreResult& /*stored*/) {
                      returned.wait();
                      node.reset();
                    });
  called.set_value();
  EXPECT_TRUE(eventually([&] { return seed.peers().empty(); }));
}

}  // namespace
}  // namespace hivekad::test
