#include <map>

#include <gtest/gtest.h>

#include <hivekad/value.hpp>

#include "sim/checks.hpp"

namespace hivekad::sim {
namespace {

using Kind = Change::Kind;
using Story = std::vector<std::string>;

const Id kKey = Id::of("watched");

/// Keeps what a watch tells, and checks that each change fits what was told before.
class Watcher {
 public:
  explicit Watcher(Node& node, std::size_t min_subkeys = 0) : node_(node) {
    id_ = node.dht().watches().open({kKey, min_subkeys, [this] { read(); }});
    read();
  }
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher() { node_.dht().watches().close(id_); }

  void read() {
    dht::Watch* watch = node_.dht().watches().find(id_);
    const auto changes = watch == nullptr || is_paused ? std::nullopt : watch->take();
    if (!changes) return;
    ++batches;
    for (const auto& [kind, item] : *changes) {
      const std::string subkey = item.subkey.to_literal();
      EXPECT_EQ(state.contains(subkey), kind != Kind::added) << subkey;
      state[subkey] = item.value;
      if (kind == Kind::gone) state.erase(subkey);
      story.push_back("+=~-"[static_cast<int>(kind)] + subkey + " " +
                      item.value.to_literal().substr(0, 8));
    }
  }

  std::map<std::string, Value> state;
  Story story;
  std::size_t batches = 0;
  bool is_paused = false;

 private:
  Node& node_;
  dht::WatchId id_ = 0;
};

Record record_of(Simulator& swarm, const Value& subkey, const Value& value, Duration ttl = 1h) {
  return {kKey, subkey.to_msgpack(), value.to_msgpack(), swarm.unix_now() + to_seconds(ttl)};
}

Node& watcher_in(Simulator& swarm) {
  Node& client = swarm.add({.seeds = {0}, .client_only = true});
  swarm.run_for(1s);
  return client;
}

std::size_t subscriptions_in(Simulator& swarm) {
  std::size_t count = 0;
  for (Node* node : swarm.nearest(kKey, swarm.size())) count += node->dht().subscriptions();
  return count;
}

TEST(Watch, TellsTheStateAndThenEachChangeWithinAMessagesTime) {
  Simulator swarm(1);
  swarm.grow(30);
  Node& writer = watcher_in(swarm);
  swarm.write(writer, record_of(swarm, {}, "first", 20s));
  const Watcher watcher(watcher_in(swarm));
  swarm.run_for(1s);
  EXPECT_EQ(watcher.story, Story{"+None 'first'"});

  const auto write = [&](const Value& subkey, const Value& value, Duration ttl) {
    swarm.write(writer, record_of(swarm, subkey, value, ttl));
    return watcher.story.back();  // the notice travels beside the reply
  };
  EXPECT_EQ(write({}, "second", 21s), "=None 'second'");
  EXPECT_EQ(write({}, "second", 22s), "~None 'second'");
  EXPECT_EQ(write("a", 1, 30s), "+'a' 1");
  EXPECT_EQ(write("b", 2, 40s), "+'b' 2");
  swarm.run_for(35s);
  EXPECT_EQ(write({}, "last", 10s), "+None 'last'");
  swarm.run_for(10s);
  EXPECT_EQ(watcher.story,
            (Story{"+None 'first'", "=None 'second'", "~None 'second'", "-None 'second'", "+'a' 1",
                   "+'b' 2", "-'a' 1", "-'b' 2", "+None 'last'", "-None 'last'"}));
}

TEST(Watch, WorksOnALoneNodeButNotOnOneThatIsCutOff) {
  Simulator swarm(1);
  Node& alone = swarm.add();
  const Watcher watcher(alone);
  const Watcher stranded(swarm.add({.seeds = {99}}));
  swarm.run_for(20s);
  EXPECT_EQ(watcher.batches, 1);
  EXPECT_EQ(stranded.batches, 0);
  swarm.write(alone, record_of(swarm, {}, 1));
  EXPECT_EQ(watcher.story, Story{"+None 1"});
}

TEST(Watch, MovesWhenAllItsHoldersAreReplaced) {
  Simulator swarm(2);
  swarm.grow(30);
  Node& writer = watcher_in(swarm);
  const Watcher watcher(watcher_in(swarm));
  for (int step = 0; step < 12; ++step) {
    swarm.run_for(20s);
    Node& nearest = *swarm.nearest(kKey, 1)[0];
    step % 3 == 0 ? nearest.crash() : step % 3 == 1 ? nearest.freeze() : nearest.stop();
    swarm.write(writer, record_of(swarm, {}, step));
    EXPECT_EQ(watcher.state.at("None"), Value(step)) << "the other holder pushes at once";
  }
}

TEST(Watch, PollsHoldersThatCannotPush) {
  Simulator swarm(3);
  for (int i = 0; i < 8; ++i) swarm.add({.seeds = {0}, .max_watches = 0});
  swarm.run_for(5s);
  const Watcher watcher(watcher_in(swarm));
  swarm.run_for(1min);
  swarm.write(swarm[1], record_of(swarm, {}, 1));
  swarm.run_for(1100ms);
  EXPECT_EQ(watcher.story, Story{"+None 1"});
  EXPECT_EQ(swarm.traffic.notifications, 0);
}

TEST(Watch, FindsTheOneHolderThatCanPush) {
  Simulator swarm(3);
  for (int i = 0; i < 5; ++i) swarm.add({.seeds = {0}, .max_watches = 0});
  Node& farthest = *swarm.nearest(kKey, 5)[4];
  farthest.crash();
  farthest.setup.max_watches = 4;
  farthest.start({1, 2});
  swarm.run_for(1min);
  Node& client = watcher_in(swarm);
  const Watcher watcher(client);
  swarm.run_for(1min);
  const Watcher over_its_share(client);
  swarm.run_for(1min);
  EXPECT_EQ(subscriptions_in(swarm), 1);
  swarm.write(client, record_of(swarm, {}, 1));
  EXPECT_EQ(watcher.story, Story{"+None 1"});
  swarm.run_for(1100ms);
  EXPECT_EQ(over_its_share.story, watcher.story);
}

TEST(Watch, AThresholdCostsNoNoticeUntilItIsReached) {
  constexpr int kWatchers = 40;
  Simulator swarm(4);
  swarm.grow(kWatchers);
  std::deque<Watcher> watchers;
  for (int i = 0; i < kWatchers; ++i) watchers.emplace_back(swarm[i], kWatchers);
  for (int i = 0; i < kWatchers; ++i) {
    EXPECT_EQ(watchers[0].batches, 0);
    EXPECT_EQ(swarm.traffic.notifications, 0);
    swarm.write(swarm[i], record_of(swarm, i, i));
  }
  swarm.run_for(20ms);
  for (const Watcher& watcher : watchers) EXPECT_EQ(watcher.state.size(), kWatchers);
  // One from each of two holders, and one more from each if a renewal crossed it.
  EXPECT_LE(swarm.traffic.notifications, 4 * kWatchers);

  swarm.write(swarm[0], record_of(swarm, "late", 0));
  swarm.run_for(1s);
  EXPECT_EQ(watchers[7].story.back(), "+'late' 0");
}

TEST(Watch, AThresholdIsReachedAlthoughTheNearestHolderFreezes) {
  for (const Duration head_start : {0ms, 500ms, 5000ms}) {
    Simulator swarm(4);
    swarm.grow(12);
    Node& writer = watcher_in(swarm);
    const Watcher watcher(watcher_in(swarm), 3);
    swarm.run_for(head_start);
    swarm.nearest(kKey, 1).at(0)->freeze();
    const Duration frozen_at = swarm.elapsed();
    for (int i = 0; i < 3; ++i) swarm.write(writer, record_of(swarm, i, i));
    ASSERT_TRUE(swarm.run_until([&] { return watcher.state.size() == 3; }, 1min));
    // By then a second holder pushes. Before, the first check has to find the nearest silent.
    EXPECT_LT(swarm.elapsed() - frozen_at,
              head_start == 5s ? 1s : 2s + dht::Config().request_timeout);
  }
}

TEST(Watch, AThresholdDoesNotReadTheKeyWhileItsHoldersAgree) {
  constexpr std::size_t kBytes = 100'000;
  Simulator swarm(4);
  swarm.grow(12);
  swarm.write(swarm[0], record_of(swarm, 0, std::string(kBytes, 'x')));
  Node& client = swarm.add({.seeds = {0}, .client_only = true, .bytes_per_second = 1e8});
  const Watcher watcher(client, 2);
  swarm.run_for(1min);
  EXPECT_LT(client.link.bytes_received, kBytes);
  swarm.write(swarm[0], record_of(swarm, 1, 1));
  swarm.run_for(100ms);
  EXPECT_EQ(watcher.state.size(), 2);
}

TEST(Watch, ManyOnOneNodeCheckLaterButStillWithinTenSeconds) {
  constexpr std::uint64_t kWatchers = 1200;
  Simulator swarm(4);
  swarm.grow(5);
  Node& client = watcher_in(swarm);
  std::deque<Watcher> watchers;
  while (watchers.size() < kWatchers) watchers.emplace_back(client);
  swarm.run_for(500ms);
  EXPECT_EQ(watchers.back().batches, 1);
  swarm.traffic = {};
  swarm.run_for(4s);
  EXPECT_LT(swarm.traffic.requests, kWatchers);
  swarm.run_for(6s);
  EXPECT_GE(swarm.traffic.requests, 5 * kWatchers);
}

TEST(Watch, ReadsWhatIsTooLargeToPush) {
  Simulator swarm(5);
  swarm.grow(8);
  const Watcher all(watcher_in(swarm));
  const Watcher three(watcher_in(swarm), 3);
  swarm.run_for(1min);
  for (int i = 0; i < 3; ++i) {
    swarm.write(swarm[0], record_of(swarm, i, std::string(i == 0 ? 1'500'000 : 10, 'x')));
    swarm.run_for(300ms);
    EXPECT_EQ(all.state.size(), i + 1);
    EXPECT_EQ(three.state.size(), i == 2 ? 3 : 0);
  }
}

TEST(Watch, ASlowReaderGetsTheLatestOfEachSubkey) {
  Simulator swarm(6);
  Node& node = swarm.add();
  Watcher watcher(node);
  swarm.write(node, record_of(swarm, "old", 0, 1s));
  watcher.is_paused = true;
  swarm.write(node, record_of(swarm, "brief", 0, 1s));
  for (char letter = 'a'; letter <= 'z'; ++letter) {
    swarm.run_for(1s);
    swarm.write(node, record_of(swarm, "big", std::string(900'000, letter)));
  }
  watcher.is_paused = false;
  watcher.read();
  EXPECT_LT(watcher.story.size(), 10);
  EXPECT_EQ(watcher.story[1], "-'old' 0");
  EXPECT_EQ(watcher.state.size(), 1);
  EXPECT_TRUE(watcher.state.at("'big'") == Value(std::string(900'000, 'z')));
}

TEST(Watch, HoldersForgetWatchersThatLeaveOrDie) {
  Simulator swarm(7);
  swarm.grow(5);
  {
    const Watcher watcher(watcher_in(swarm));
    swarm.run_for(5min);
    EXPECT_EQ(subscriptions_in(swarm), 2);
  }
  swarm.run_for(1s);
  EXPECT_EQ(subscriptions_in(swarm), 0);

  Node& doomed = watcher_in(swarm);
  doomed.dht().watches().open({kKey, 0, [] {}});
  swarm.run_for(1s);
  doomed.freeze();
  EXPECT_EQ(subscriptions_in(swarm), 2);
  swarm.run_for(61s);
  EXPECT_EQ(subscriptions_in(swarm), 0);
}

TEST(Watch, MissesNoFinalStateUnderLossAndChurn) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Simulator swarm(seed, {.jitter = 30ms});
    swarm.grow(20);
    Node& writer = watcher_in(swarm);
    const Watcher watcher(watcher_in(swarm));
    swarm.conditions.loss = 0.1;
    for (int step = 0; step < 40; ++step) {
      const Value subkey = swarm.chance(0.1) ? Value() : Value(swarm.below(6));
      const Record record = record_of(swarm, subkey, step, 1s * (1 + swarm.below(300)));
      swarm.chance(0.2) ? swarm.remove(writer, kKey, record.subkey)
                        : swarm.write(writer, record, {.replace = swarm.chance(0.3)});
      swarm.run_for(1ms * swarm.below(2000));
      if (!swarm.chance(0.2)) continue;
      Node& holder = *swarm.nearest(kKey, 2)[swarm.below(2)];
      swarm.add({.seeds = {swarm.nearest(kKey, 9).back()->index}});
      swarm.chance(0.5) ? holder.crash() : holder.freeze();
    }
    swarm.conditions.loss = 0;
    swarm.run_for(1min);
    std::vector<Record> latest = swarm.read(writer, kKey).records;
    dht::keep_visible(latest, swarm.unix_now());
    std::map<std::string, Value> expected;
    for (const Record& record : latest) {
      expected[Value::from_msgpack(record.subkey)->to_literal()] =
          *Value::from_msgpack(record.value);
    }
    EXPECT_EQ(watcher.state, expected) << "seed " << seed;
  }
}

}  // namespace
}  // namespace hivekad::sim
