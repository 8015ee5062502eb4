// Slow links and far peers, on virtual time.

#include <gtest/gtest.h>

#include "sim/checks.hpp"
#include "support/results.hpp"

namespace hivekad::sim {
namespace {

constexpr double kSlowLink = 10e6 / 8;
constexpr std::size_t kMegabyte = 1'000'000;

class Links : public testing::Test {
 protected:
  Links() { grow(7); }

  void grow(std::size_t count) {
    if (swarm.size() == 0) swarm.add();
    swarm.grow(count);
    swarm.run_for(1min);
  }

  Node& join(NodeSetup setup) {
    setup.seeds = {0};
    Node& node = swarm.add(std::move(setup));
    swarm.join(node).value();
    return node;
  }

  Node& client(double bytes_per_second = 0) {
    Node& node = join({.client_only = true, .bytes_per_second = bytes_per_second});
    swarm.run_for(1s);
    return node;
  }

  Record record_of(std::size_t bytes) {
    Record record = swarm.random_record();
    record.value.resize(bytes, 'x');
    return record;
  }

  /// How long the call takes.
  double seconds_for(const auto& call) {
    const Duration began = swarm.elapsed();
    call();
    return to_seconds(swarm.elapsed() - began);
  }

  double round_trips_for(const auto& call) {
    return seconds_for(call) / to_seconds(2 * swarm.conditions.latency);
  }

  static double one_copy(std::size_t bytes) { return static_cast<double>(bytes) / kSlowLink; }

  Simulator swarm{1, {.latency = 20ms}};
};

TEST_F(Links, ALargeStoreLeavesASlowWriterAboutOnce) {
  Node& writer = client(kSlowLink);
  for (const std::size_t bytes : {2 * kMegabyte, 8 * kMegabyte}) {
    const Record record = record_of(bytes);
    const auto store = [&] { EXPECT_EQ(swarm.write(writer, record).replicas, kReplicas); };
    EXPECT_LT(seconds_for(store), 1.4 * one_copy(bytes));
    EXPECT_EQ(replicas_of(swarm, record), kReplicas);
  }
  EXPECT_EQ(writer.dht().metrics().peers_left, 0);
}

TEST_F(Links, SoDoesABatchOfMiddlingRecords) {
  std::vector<Record> records(200);
  std::ranges::generate(records, [&] { return record_of(20'000); });
  Node& writer = client(kSlowLink);
  EXPECT_LT(seconds_for([&] { swarm.write(writer, records); }), 2 * one_copy(4 * kMegabyte));
  EXPECT_TRUE(are_replicated(swarm, records));
}

TEST_F(Links, ABatchOfSmallRecordsFillsASlowLinkWithoutQueueing) {
  std::vector<Record> records(2000);
  std::ranges::generate(records, [&] { return record_of(1000); });
  Node& writer = client(kSlowLink);
  const std::uint64_t before = writer.link.bytes_sent;
  std::size_t stored = 0;
  writer.dht().write(records, 1min, [&](const auto& outcomes) { stored = outcomes.size(); });
  swarm.run_for(3s);
  // What the holders have not written yet is in some buffer.
  const auto written = std::ranges::count_if(
      records, [&](const Record& one) { return replicas_of(swarm, one) > 0; });
  EXPECT_GT(writer.link.bytes_sent - before, 0.9 * 3 * kSlowLink);
  EXPECT_GT(written * kReplicas * 1100, writer.link.bytes_sent - before - kSlowLink / 2);
  ASSERT_TRUE(swarm.run_until([&] { return stored > 0; }, 10s));
  EXPECT_TRUE(are_replicated(swarm, records));
}

TEST_F(Links, TheWindowOpensOnFastLinksHoweverLongTheLookups) {
  grow(120);
  std::vector<Record> records(400);
  std::ranges::generate(records, [&] { return record_of(16'000); });
  Node& writer = client();
  EXPECT_LT(round_trips_for([&] { swarm.write(writer, records); }), 40);
  EXPECT_TRUE(are_replicated(swarm, records));
}

TEST_F(Links, AVerdictComesFromEachHolderThatFetched) {
  const Record record = record_of(2 * kMegabyte);
  Record later = record;
  later.value = "later";
  later.expiration += 100;
  swarm.nearest(record.key, kReplicas).back()->store().put({&later, 1}, swarm.unix_now());
  EXPECT_TRUE(swarm.write(client(kSlowLink), record).is_defeated());
}

TEST_F(Links, HoldersThatCannotReachEachOtherAreSentTheValue) {
  Node& writer = client(kSlowLink);
  for (std::size_t i = 0; i < 8; ++i) swarm[i].cannot_reach = {0, 1, 2, 3, 4, 5, 6, 7};
  const Record record = record_of(kMegabyte);
  EXPECT_GE(swarm.write(writer, record).replicas, kReplicas);
  EXPECT_EQ(replicas_of(swarm, record), kReplicas);
}

TEST_F(Links, OneSlowHolderDelaysNeitherAStoreNorARead) {
  for (std::size_t slow = 0; slow < 3; ++slow) {
    const Record record = record_of(8 * kMegabyte);
    Node& holder = *swarm.nearest(record.key, kReplicas)[slow];
    holder.setup.bytes_per_second = kSlowLink;
    EXPECT_LT(seconds_for([&] { EXPECT_FALSE(swarm.write(client(), record).error); }), 3);
    ASSERT_TRUE(swarm.run_until([&] { return replicas_of(swarm, record) == kReplicas; }, 30s, 1s));
    Node& reader = client(100 * kSlowLink);
    EXPECT_LT(seconds_for([&] { EXPECT_EQ(swarm.read(reader, record.key, {}).records.size(), 1); }),
              1);
    holder.setup.bytes_per_second = 0;
  }
}

TEST_F(Links, ALargeValueComesToASlowReaderAboutOnce) {
  const Record record = record_of(8 * kMegabyte);
  swarm.write(client(), record);
  Node& reader = client(kSlowLink);
  for (const dht::ReadPlan& plan : {dht::ReadPlan{}, dht::kLatest}) {
    const auto read = [&] {
      EXPECT_TRUE(swarm.read(reader, record.key, plan).records == std::vector{record});
    };
    EXPECT_LT(seconds_for(read), 1.1 * one_copy(record.value.size()));
  }
}

TEST_F(Links, SoDoesALargeDictionary) {
  std::vector<Record> items(3000, record_of(1000));
  for (std::size_t i = 0; i < items.size(); ++i) items[i].subkey = Value(i).to_msgpack();
  swarm.write(client(), items);
  Node& reader = client(kSlowLink);
  const auto read = [&] {
    EXPECT_EQ(swarm.read(reader, items[0].key).records.size(), items.size());
  };
  EXPECT_LT(seconds_for(read), 1.3 * one_copy(dht::size_of(items)));
}

TEST_F(Links, ADigestThatDiffersIsFetchedToo) {
  const Record old = record_of(kMegabyte);
  swarm.write(client(), old);
  Record fresh = old;
  fresh.value.back() = 'y';
  fresh.expiration += 1;
  swarm.nearest(old.key, kReplicas).back()->store().put({&fresh, 1}, swarm.unix_now());
  Node& reader = client(kSlowLink);
  EXPECT_TRUE(swarm.read(reader, old.key).records == std::vector{fresh});
  swarm.run_for(1s);
  EXPECT_EQ(replicas_of(swarm, fresh), kReplicas);
  EXPECT_LT(reader.link.bytes_sent, kMegabyte / 10);
}

TEST_F(Links, AFarNodesOldCopyDoesNotHoldUpARead) {
  const Record old = record_of(8 * kMegabyte);
  Record fresh = old;
  fresh.value = "fresh";
  fresh.expiration += 1;
  swarm.write(client(), fresh);
  Node& far = *swarm.nearest(old.key, 8).back();
  far.store().put({&old, 1}, swarm.unix_now());
  Node& reader = client(kSlowLink);
  EXPECT_LT(
      seconds_for([&] { EXPECT_TRUE(swarm.read(reader, old.key).records == std::vector{fresh}); }),
      0.5);
  swarm.run_for(10s);
  EXPECT_LT(reader.link.bytes_received, kMegabyte);
}

TEST_F(Links, AReadOutlivesTheHolderThatWasSending) {
  const Record record = record_of(4 * kMegabyte);
  swarm.write(client(), record);
  Node& reader = client(kSlowLink);
  swarm.after(2s, [&] {
    const auto& moved = reader.link.bytes_moved;
    swarm[std::ranges::max_element(moved, {}, [](const auto& item) { return item.second; })->first]
        .freeze();
  });
  EXPECT_TRUE(swarm.read(reader, record.key).records == std::vector{record});
}

TEST_F(Links, ASlowNewcomerReceivesEachValueOnce) {
  Node& newcomer = join({.bytes_per_second = kSlowLink});
  newcomer.crash();
  Record record = record_of(8 * kMegabyte);
  record.key = newcomer.id();
  swarm.write(client(), record);
  swarm.run_for(1min);
  newcomer.start();
  ASSERT_TRUE(
      swarm.run_until([&] { return newcomer.dht().sender().phase == dht::Phase::filled; }, 20s));
  EXPECT_EQ(newcomer.records(record.key).size(), 1);
  swarm.run_for(30s);
  EXPECT_LT(newcomer.link.bytes_received, 8.2 * kMegabyte);
  EXPECT_EQ(newcomer.dht().metrics().peers_left, 0);
}

TEST_F(Links, AStoreAReadAndAMissingKeyTakeOneRoundTripEach) {
  for (Node* node : {&swarm[3], &client()}) {
    for (int i = 0; i < 20; ++i) {
      const Record record = record_of(100);
      const auto miss = [&] {
        EXPECT_EQ(swarm.read(*node, record.key, {}).error->code, ErrorCode::not_found);
      };
      EXPECT_EQ(round_trips_for(miss), 1);
      EXPECT_EQ(round_trips_for([&] { swarm.write(*node, record); }), 1);
      EXPECT_EQ(round_trips_for([&] { swarm.read(*node, record.key, {}); }), 1);
      EXPECT_EQ(round_trips_for([&] { swarm.read(*node, record.key); }), 1);
    }
  }
}

TEST_F(Links, AMissingKeyNeverTakesOverTwoAmongSixtyFour) {
  grow(56);
  for (int i = 0; i < 300; ++i) {
    EXPECT_LE(round_trips_for([&] { swarm.read(swarm.any_running(), swarm.random_id(), {}); }), 2);
  }
}

TEST_F(Links, AClientAsksAsSoonAsASeedHasAnswered) {
  grow(56);
  const Record record = record_of(100);
  const auto store_from_cold = [&] {
    EXPECT_EQ(swarm.write(join({.client_only = true}), record).replicas, kReplicas);
  };
  // The dial, the seed's answer, at most three steps of the lookup, and the store.
  EXPECT_LE(round_trips_for(store_from_cold), 6);
  EXPECT_EQ(replicas_of(swarm, record), kReplicas);
}

TEST_F(Links, ANodeThatHoldsNothingLeadsToThoseThatDo) {
  swarm[3].dht().set_holding(false, {});
  Node& newcomer = swarm.add({.seeds = {3}});
  EXPECT_TRUE(test::succeeds(swarm.join(newcomer)));
  EXPECT_EQ(newcomer.dht().contacts().table().size(), 7);
}

}  // namespace
}  // namespace hivekad::sim
