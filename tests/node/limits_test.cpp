#include <atomic>
#include <string>

#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

Value nested(std::size_t depth) {
  Value value = 1;
  for (std::size_t i = 0; i < depth; ++i) value = i % 2 ? Value(Tuple{value, 0}) : List{value, 0};
  return value;
}

TEST(Limits, AreCheckedAtStart) {
  EXPECT_TRUE(fails(Node::start({.limits = {.max_subnet_contacts = 21}}),
                    ErrorCode::invalid_argument,
                    "max_subnet_contacts must be from 1 to 20, not 21"));
  EXPECT_TRUE(fails(Node::start({.limits = {.max_lifetime = 0s}}), ErrorCode::invalid_argument,
                    "max_lifetime must be above zero"));
}

TEST(Limits, DepthCountsListsAndTuplesAlike) {
  Node node = Node::start({.limits = {.max_depth = 5}}).value();
  EXPECT_TRUE(succeeds(node.store("k", nested(5))));
  EXPECT_TRUE(fails(node.store("k", nested(6)), ErrorCode::refused,
                    "a nesting depth of 6 is over max_depth, 5"));
  EXPECT_TRUE(succeeds(Node::start({}).value().store("k", nested(Value::kMaxDepth))));
}

TEST(Limits, AnOversizedMessageIsRefusedAndThoseBehindItAreServed) {
  Node holder = Node::start({.limits = {.max_value_bytes = 100}}).value();
  Node writer = client_of(holder);
  const auto results =
      writer.store_many({{"large", Bytes(std::string(5 << 20, 'x'))}, {"small", 1}});
  EXPECT_TRUE(fails(results[0], ErrorCode::refused, "is over max_message_bytes, 4194404"));
  EXPECT_EQ(results[0].refusals.at(0).verdict, Verdict::over_limit);
  EXPECT_TRUE(succeeds(results[1]));
  EXPECT_EQ(writer.get("small").value().value, Value(1));
}

TEST(Limits, ANarrowNodeReadsWhatAWideOneHolds) {
  Node wide = Node::start({.limits = {.max_value_bytes = 48 << 20}}).value();
  const Bytes large(std::string((48 << 20) - 5, 'x'));
  ASSERT_TRUE(succeeds(wide.store("k", large)));
  Node narrow = join(wide, {.listen = {}, .limits = {.max_value_bytes = 1}});
  EXPECT_TRUE(narrow.get("k").value().value == large);
}

TEST(Limits, ASwarmWorksOnFewerConnectionsThanPeers) {
  auto nodes = swarm_of(10, {.limits = {.max_connections = 6}});
  for (int i = 0; i < 10; ++i) {
    ASSERT_TRUE(succeeds(nodes[i].store(i, i)));
    EXPECT_EQ(nodes[9 - i].get(i, {.latest = true}).value().value, Value(i));
  }
}

/// Digests of this much come in parts. Equal replicas must still be seen to be equal.
TEST(Limits, RepairSendsALargeDictionaryOnlyWhereItIsLacking) {
  std::atomic<int> checked = 0;
  const auto count = [&](const Id& /*key*/, const Item& /*item*/) -> Result<> {
    ++checked;
    return {};
  };
  Node first = Node::start({.validators = {count}}).value();
  for (int i = 0; i < 5; ++i) {
    ASSERT_TRUE(succeeds(first.store("k", Bytes(std::string(600'000, 'x')), {.subkey = i})));
  }
  checked = 0;
  Node second = join(first);
  ASSERT_TRUE(eventually([&] { return second.status().records == 5; }));
  second.stop();  // it compares with `first` to hand its records over
  EXPECT_EQ(checked, 0);
}

}  // namespace
}  // namespace hivekad::test
