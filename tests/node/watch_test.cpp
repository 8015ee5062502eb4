#include <algorithm>
#include <future>

#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

using Kind = Change::Kind;

TEST(Watches, GiveTheStateThenChangesThenTheExpiry) {
  auto nodes = swarm_of(6);
  Node client = client_of(nodes[0]);
  ASSERT_TRUE(succeeds(nodes[1].store("k", "there", {.subkey = "a"})));
  Watch watch = client.watch("k");
  const auto state = watch.next(kPatiently).value();
  ASSERT_EQ(state.size(), 1);
  EXPECT_EQ(state[0].item.value, Value("there"));
  EXPECT_TRUE(fails(watch.next({.timeout = 10ms}), ErrorCode::timed_out, "with no change"));

  ASSERT_TRUE(succeeds(nodes[2].store("k", 1, {.ttl = 1h, .subkey = "a"})));
  EXPECT_EQ(watch.next(kPatiently)->at(0).kind, Kind::replaced);
  ASSERT_TRUE(succeeds(nodes[2].store("k", 2, {.ttl = 2s, .subkey = "b"})));
  std::vector<Kind> kinds;
  while (kinds.size() < 2) {
    for (const Change& change : watch.next(kPatiently).value()) kinds.push_back(change.kind);
  }
  EXPECT_EQ(kinds, (std::vector{Kind::added, Kind::gone}));
}

TEST(Watches, ArePushedToByTwoHoldersUntilCancelled) {
  auto nodes = swarm_of(5);
  const auto subscriptions = [&] {
    std::size_t count = 0;
    for (const Node& node : nodes) count += node.status().watches;
    return count;
  };
  Node client = client_of(nodes[0]);
  Watch watch = client.watch("k");
  EXPECT_TRUE(watch.next(kPatiently)->empty());
  EXPECT_GE(subscriptions(), 2);

  std::promise<Watch::Changes> waited;
  watch.async_next(kPatiently,
                   [&](Watch::Changes changes) { waited.set_value(std::move(changes)); });
  EXPECT_TRUE(fails(watch.next(), ErrorCode::invalid_argument, "another call"));
  watch.cancel();
  EXPECT_TRUE(fails(waited.get_future().get(), ErrorCode::cancelled));
  EXPECT_TRUE(fails(watch.next(), ErrorCode::cancelled));
  EXPECT_TRUE(eventually([&] { return subscriptions() == 0; }));
}

TEST(Watches, OutliveEveryHolderThatTheyBeganWith) {
  auto nodes = swarm_of(2);
  Node client = client_of(nodes[0]);
  Watch watch = client.watch("k");
  EXPECT_TRUE(watch.next(kPatiently)->empty());
  Node heir = join(nodes[0]);
  ASSERT_TRUE(eventually([&] { return client.holders("k")->size() == 3; }));
  nodes.clear();
  ASSERT_TRUE(succeeds(heir.store("k", "final")));
  EXPECT_EQ(watch.next(kPatiently)->at(0).item.value, Value("final"));
}

TEST(Watches, SayWhyTheyHaveNothingAndEndWithTheirNode) {
  Node node = Node::start({.listen = {}}).value();
  Watch watch = node.watch("k");
  EXPECT_TRUE(
      fails(watch.next({.timeout = 10ms}), ErrorCode::timed_out, "no peer could be reached"));

  std::stop_source stop;
  auto stopped = std::async([&] { return watch.next({kPatience, stop.get_token()}); });
  stop.request_stop();
  EXPECT_TRUE(fails(stopped.get(), ErrorCode::cancelled));

  auto ended = std::async([&] { return watch.next(kPatiently); });
  node.stop();
  EXPECT_TRUE(fails(ended.get(), ErrorCode::cancelled, "the node has stopped"));
}

TEST(Watches, RepairTheHoldersThatAStoreLeftOut) {
  auto nodes = swarm_of(5);
  Node client = client_of(nodes[0]);
  // A slow holder makes it ask a further one, so only some try is sure to reach just two.
  EXPECT_TRUE(eventually([&] { return client.store("k", 1, {.max_replicas = 2}).replicas == 2; }));
  EXPECT_EQ(client.watch("k").next(kPatiently)->size(), 1);
  EXPECT_TRUE(eventually([&] {
    return std::ranges::all_of(nodes, [](const Node& node) { return node.status().records == 1; });
  }));
  EXPECT_TRUE(eventually(
      [&] { return client.store("k", 2, {.max_replicas = 2, .replace = true}).replicas == 2; }));
}

TEST(Watches, HideWhatTheWatchersValidatorsRefuse) {
  Node holder = Node::start().value();
  const auto no_ones = [](const Id& /*key*/, const Item& item) {
    return item.value == Value(1) ? Error{ErrorCode::refused, "a one"} : Result<>();
  };
  Node client = join(holder, {.listen = {}, .validators = {Validator(no_ones)}});
  Watch watch = client.watch("k");
  EXPECT_TRUE(watch.next(kPatiently)->empty());
  ASSERT_TRUE(succeeds(holder.store("k", 1, {.subkey = "a"})));
  ASSERT_TRUE(succeeds(holder.store("k", 2, {.subkey = "b"})));
  const auto changes = watch.next(kPatiently).value();
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(changes[0].item.subkey, Value("b"));
}

}  // namespace
}  // namespace hivekad::test
