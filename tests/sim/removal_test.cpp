// Removals and replacements, and the old copies that could undo them.

#include <string>

#include <gtest/gtest.h>

#include <hivekad/value.hpp>

#include "sim/checks.hpp"

namespace hivekad::sim {
namespace {

using Values = std::vector<std::string>;

class Removal : public testing::Test {
 protected:
  void SetUp() override { swarm.grow(20); }

  dht::WriteOutcome store(const Value& subkey, const std::string& value, Duration ttl,
                          const dht::StorePlan& plan = {}) {
    const Record record{key, subkey.to_msgpack(), value, swarm.unix_now() + to_seconds(ttl)};
    return swarm.write(swarm.any_running(), record, plan);
  }

  Values read() {
    auto outcome = swarm.read(swarm.any_running(), key, {});
    EXPECT_TRUE(!outcome.error || outcome.error->code == ErrorCode::not_found);
    dht::keep_visible(outcome.records, swarm.unix_now());
    Values values;
    for (const Record& record : outcome.records) values.push_back(record.value);
    return values;
  }

  /// The holders that sleep through the change come back with what they had.
  void behind_their_backs(const std::function<void()>& change) {
    const auto sleepers = swarm.nearest(key, 4);
    for (Node* node : sleepers) node->crash();
    swarm.run_for(20s);
    change();
    for (Node* node : sleepers) node->start({swarm.any_running().index});
  }

  Simulator swarm{1, {.jitter = 20ms}};
  Id key = swarm.random_id();
};

TEST_F(Removal, HoldsThroughOldDisksAndTheLossOfEveryHolderThatSawIt) {
  ASSERT_FALSE(store({}, "mistake", 24h * 365).error);
  behind_their_backs([&] { ASSERT_FALSE(swarm.remove(swarm.any_running(), key).error); });
  for (int loss = 0; loss < 8; ++loss) {
    EXPECT_EQ(read(), Values{});
    swarm.run_for(15s);
    swarm.nearest(key, kReplicas).back()->crash();
  }
  ASSERT_FALSE(store({}, "again", 1min).error);
  EXPECT_EQ(read(), Values{"again"});
  swarm.run_for(1min);
  EXPECT_EQ(read(), Values{});
}

TEST_F(Removal, AShortReplacementEndsOnTimeAndTheLongValueStaysAway) {
  ASSERT_FALSE(store({}, "mistake", 24h * 365).error);
  EXPECT_EQ(store({}, "short", 1min).error.value().code, ErrorCode::refused);
  behind_their_backs([&] { ASSERT_FALSE(store({}, "short", 1min, {.replace = true}).error); });
  EXPECT_EQ(read(), Values{"short"});
  ASSERT_FALSE(store({}, "later", 2min).error);
  EXPECT_EQ(store({}, "sooner", 1min).error.value().code, ErrorCode::refused);
  EXPECT_EQ(read(), Values{"later"});
  swarm.run_for(2min);
  EXPECT_EQ(read(), Values{});
}

TEST(LoneRemoval, IsNotMissedByAStoreWhileItsOnlyHolderCannotRead) {
  Simulator swarm(2);
  swarm.grow(1);
  const Record old = swarm.random_record();
  ASSERT_FALSE(swarm.write(swarm[0], old).error);
  ASSERT_FALSE(swarm.remove(swarm[0], old.key).error);
  swarm[0].faults = {.is_full = true, .read_failures = 1};
  swarm.grow(8);
  // An acknowledgement would be false: the removal would win once the disk is back.
  const Record later{old.key, old.subkey, "new", old.expiration - 60};
  EXPECT_TRUE(swarm.write(swarm[1], later).error);
  swarm[0].faults = {};
  EXPECT_FALSE(swarm.write(swarm[1], later).error);
}

TEST_F(Removal, TakesOneSubkeyOrAWholeDictionary) {
  for (const char* name : {"a", "b", "c"}) ASSERT_FALSE(store(name, name, 24h).error);
  ASSERT_FALSE(swarm.remove(swarm.any_running(), key, Value("b").to_msgpack()).error);
  EXPECT_EQ(read(), (Values{"a", "c"}));
  behind_their_backs([&] { ASSERT_FALSE(swarm.remove(swarm.any_running(), key).error); });
  EXPECT_EQ(read(), Values{});
  EXPECT_EQ(swarm.remove(swarm.any_running(), key).error.value().code, ErrorCode::not_found);
  ASSERT_FALSE(store("c", "new", 1h).error);
  swarm.run_for(30s);
  EXPECT_EQ(read(), Values{"new"});
}

}  // namespace
}  // namespace hivekad::sim
