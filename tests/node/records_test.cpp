// Storing and reading through the public API, over real sockets.

#include <atomic>
#include <cmath>
#include <future>
#include <string>

#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

TEST(Records, TravelBetweenNodesWithTheirTypes) {
  auto nodes = swarm_of(8);
  const Value value = Tuple{"step", 120, 1.0, false, Bytes("\x01"), Map{{"k", List{nullptr}}}};
  const auto stored = nodes[1].store(Tuple{"key", 1}, value, {.ttl = 1h});
  ASSERT_TRUE(succeeds(stored));
  EXPECT_GE(stored.replicas, 5);
  EXPECT_FALSE(stored.local_only);
  EXPECT_NEAR(stored.expiration, unix_now() + 3600, 120);

  for (Node& node : nodes) {
    const Found found = node.get(Tuple{"key", 1}).value();
    EXPECT_EQ(found.value, value);
    EXPECT_EQ(found.expiration, stored.expiration);
  }
  EXPECT_EQ(nodes[2].get(Id::of(Tuple{"key", 1}))->value, value);
  EXPECT_TRUE(fails(nodes[2].get(List{"key", 1}), ErrorCode::not_found));
}

TEST(Records, SubkeysFromManyNodesMakeOneDictionary) {
  auto nodes = swarm_of(7);
  const Bytes key = schema_hash({{.shape = {768, 768}, .dtype = DType::float32}});
  for (int rank = 0; rank < 7; ++rank) {
    ASSERT_TRUE(succeeds(nodes[rank].store(key, Tuple{"step", rank}, {.subkey = rank})));
  }
  ASSERT_TRUE(succeeds(nodes[0].store(key, "again", {.subkey = 1.0})));

  const Found found = client_of(nodes[0]).get(key, {.latest = true}).value();
  EXPECT_EQ(found.items.size(), 7);
  EXPECT_EQ(found.find(6)->value, Value(Tuple{"step", 6}));
  EXPECT_EQ(found.find(true)->value, Value("again"));
  EXPECT_EQ(found.find(1)->expiration, found.expiration);
  EXPECT_EQ(found.find("6"), nullptr);
}

TEST(Records, OneFloatStepDecidesAndARefusalSaysWhy) {
  auto nodes = swarm_of(3);
  const UnixTime time = std::floor(unix_now()) + 1000;
  ASSERT_TRUE(succeeds(nodes[0].store("k", "first", {.expiration = time})));
  EXPECT_TRUE(fails(nodes[1].store("k", "other", {.expiration = time}), ErrorCode::refused,
                    "same expiration"));
  ASSERT_TRUE(
      succeeds(nodes[1].store("k", "next", {.expiration = std::nextafter(time, 2 * time)})));

  const auto late = nodes[2].store("k", "first", {.expiration = time});
  EXPECT_TRUE(fails(late, ErrorCode::refused, "expires later"));
  ASSERT_EQ(late.refusals.size(), 3);
  EXPECT_EQ(late.refusals[0].verdict, Verdict::superseded);
  EXPECT_EQ(nodes[2].get("k", {.fresh_until = time + 1})->value, Value("next"));
}

TEST(Records, OfStoresInQuickSuccessionTheLastWins) {
  auto nodes = swarm_of(2);
  std::vector<Write> writes;
  writes.reserve(100);
  for (int i = 0; i < 100; ++i) writes.push_back({"k", i});
  for (const StoreResult& stored : nodes[0].store_many(writes)) EXPECT_TRUE(succeeds(stored));
  EXPECT_EQ(nodes[1].get("k")->value, Value(99));
}

TEST(Records, BatchesKeepTheirOrderAndTheirSeparateOutcomes) {
  auto nodes = swarm_of(10);
  std::vector<Write> writes;
  std::vector<Key> keys;
  for (int i = 0; i < 3000; ++i) {
    writes.push_back({i, -i});
    keys.emplace_back(i);
  }
  writes[7].subkey = List{1};
  writes[8].expiration = 1;

  const auto stored = nodes[1].store_many(writes);
  const auto found = nodes[2].get_many(keys, {.latest = true});
  for (int i = 0; i < 3000; ++i) {
    if (i == 7 || i == 8) continue;
    ASSERT_TRUE(succeeds(stored.at(i))) << i;
    ASSERT_EQ(found.at(i)->value, Value(-i));
  }
  EXPECT_TRUE(fails(stored[7], ErrorCode::invalid_argument, "use a tuple"));
  EXPECT_TRUE(fails(stored[8], ErrorCode::refused, "expired"));
  EXPECT_TRUE(fails(found[8], ErrorCode::not_found));
  EXPECT_TRUE(nodes[1].store_many({}).empty());
  EXPECT_TRUE(nodes[1].get_many({}).empty());
}

TEST(Records, BadArgumentsAreRefusedBeforeAnythingIsSent) {
  Node node = Node::start().value();
  EXPECT_TRUE(fails(node.store("k", 1, {.ttl = 0s}), ErrorCode::invalid_argument, "above zero"));
  EXPECT_TRUE(fails(node.store("k", 1, {.expiration = NAN}), ErrorCode::invalid_argument, "nan"));
  EXPECT_TRUE(fails(node.store("k", "\xff"), ErrorCode::invalid_argument, "UTF-8"));
  EXPECT_TRUE(fails(node.store("k", 1, {.expiration = unix_now() * 1000}), ErrorCode::refused,
                    "max_lifetime"));
  EXPECT_TRUE(
      fails(node.get("k", {.latest = true, .fresh_until = 1}), ErrorCode::invalid_argument));
}

TEST(Records, ALoneNodeSaysThatItsResultsAreOnlyLocal) {
  Node node = Node::start().value();
  EXPECT_TRUE(fails(node.get("k"), ErrorCode::not_found));
  const auto stored = node.store("k", 1);
  EXPECT_TRUE(stored && stored.local_only && stored.replicas == 1);
  EXPECT_TRUE(node.get("k", {.latest = true})->local_only);
}

TEST(Records, TheLocalCopyComesBackWhenTheOnlyOtherHolderStops) {
  auto nodes = swarm_of(2, {.request_timeout = 1h});
  ASSERT_EQ(nodes[0].store("k", 1).replicas, 2);
  nodes[0].stop();
  const Found found = nodes[1].get("k", {.latest = true}).value();
  EXPECT_EQ(found.value, Value(1));
  EXPECT_TRUE(found.local_only);
}

TEST(Records, TheLargestValueAndADictionaryOfManyMessagesArriveWhole) {
  auto nodes = swarm_of(3);
  const Bytes large(std::string((8 << 20) - 5, 'x'));
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(succeeds(nodes[0].store("k", large, {.subkey = i})));
  const Found found = client_of(nodes[1]).get("k").value();
  ASSERT_EQ(found.items.size(), 3);
  EXPECT_TRUE(found.items[2].value == large);
  EXPECT_TRUE(fails(nodes[0].store("k", Bytes(large.str() + "x")), ErrorCode::refused,
                    "8388609 bytes is over max_value_bytes, 8388608"));
}

TEST(Records, ManyThreadsStoreLargeValuesThroughOneNode) {
  auto nodes = swarm_of(5, {.request_timeout = kPatience});
  const Bytes large(std::string(1 << 20, 'x'));
  std::vector<std::future<StoreResult>> calls;
  calls.reserve(32);
  for (int i = 0; i < 32; ++i) {
    calls.push_back(std::async(
        std::launch::async, [&, i] { return nodes[0].store(i, large, {.timeout = kPatience}); }));
  }
  for (auto& call : calls) EXPECT_EQ(call.get().replicas, 5);
}

TEST(Records, AKeyTakesNoMoreThanAReaderCanRead) {
  auto nodes = swarm_of(2, {.storage = {.max_key_bytes = 2000}});
  const Bytes value(std::string(600, 'x'));
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(succeeds(nodes[0].store("k", value, {.subkey = i})));
  EXPECT_TRUE(
      fails(nodes[0].store("k", value, {.subkey = 3}), ErrorCode::refused, "max_key_bytes"));
  ASSERT_TRUE(succeeds(nodes[0].remove("k", {.subkey = 0})));
  EXPECT_TRUE(succeeds(nodes[0].store("k", value, {.subkey = 3})));
  EXPECT_TRUE(fails(Node::start({.storage = {.max_key_bytes = std::uint64_t{2} << 30}}),
                    ErrorCode::invalid_argument, "max_key_bytes"));
}

TEST(Records, TheWriterIsToldOfAValueThatWouldHangAStockReader) {
  std::atomic<int> warnings = 0;
  const auto count = [&](LogLevel /*level*/, std::string_view line) {
    if (line.find("will hang") != line.npos) ++warnings;
  };
  Node node = Node::start({.log = count}).value();
  const Value odd = List{Tuple{Map{{"ranks", Map{{7, "a"}}}}}};
  const auto results = node.store_many({{"fine", Map{{"a", 1}, {Bytes("b"), 2}}}, {"odd", odd}});
  EXPECT_EQ(results[0].warning, "");
  EXPECT_NE(results[1].warning.find("the key 7"), std::string::npos);
  EXPECT_EQ(node.store("again", odd).warning, results[1].warning);
  EXPECT_EQ(node.get("odd").value().value, odd);
  EXPECT_EQ(warnings, 1);
}

TEST(Records, HoldersShowWhoHasWhichVersion) {
  auto nodes = swarm_of(4, {.replicas = 2});
  ASSERT_TRUE(succeeds(nodes[0].store("k", 1)));
  const auto holders = nodes[0].holders("k").value();
  ASSERT_EQ(holders.size(), 4);
  for (std::size_t i = 0; i < 2; ++i) {
    EXPECT_TRUE(holders[i].up_to_date);
    EXPECT_EQ(holders[i].version->value, Value(1));
    EXPECT_TRUE(holders[i].peer.addresses.at(0).ends_with(holders[i].peer.peer_id.to_string()));
  }
  EXPECT_FALSE(holders[3].up_to_date);
  EXPECT_TRUE(fails(holders[3].version, ErrorCode::not_found));
}

}  // namespace
}  // namespace hivekad::test
