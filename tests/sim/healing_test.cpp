// A simulated swarm that is hurt in one way at a time.

#include <algorithm>
#include <string>

#include <gtest/gtest.h>

#include "sim/checks.hpp"
#include "support/results.hpp"

namespace hivekad::sim {
namespace {

std::size_t peers_of(Node& node) {
  return node.dht().contacts().table().size();
}

bool has_logged(const Node& node, const std::string& text) {
  return std::ranges::any_of(node.log,
                             [&](const auto& line) { return line.find(text) != line.npos; });
}

/// Sixty nodes and 300 records, at rest. The parameter is the seed.
class Repair : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    swarm.grow(60);
    records = fill(swarm, swarm[1], 300);
    swarm.run_for(30s);
    ASSERT_EQ(records.size(), 300);
    ASSERT_TRUE(are_replicated(swarm, records));
    swarm.traffic = {};
  }

  bool heals_within(Duration limit) {
    return swarm.run_until([&] { return are_replicated(swarm, records); }, limit, 500ms);
  }
  Node& holder() { return *swarm.nearest(records[0].key, 1)[0]; }

  Simulator swarm{static_cast<std::uint64_t>(GetParam()), {.jitter = 20ms}};
  std::vector<Record> records;
};

TEST_P(Repair, FollowsADeathWithinTenSeconds) {
  for (int death = 0; death < 6; ++death) {
    holder().crash();
    ASSERT_FALSE(are_replicated(swarm, records));
    ASSERT_TRUE(heals_within(10s)) << "death " << death;
  }
}

TEST_P(Repair, FollowsSilenceWithinAMinute) {
  for (int loss = 0; loss < 3; ++loss) {
    holder().freeze();
    ASSERT_TRUE(heals_within(1min)) << "loss " << loss;
  }
}

TEST_P(Repair, NodesShortOfConnectionsPingFarLessAndStillNoticeSilence) {
  const auto requests_in_two_minutes = [&] {
    swarm.traffic = {};
    swarm.run_for(2min);
    return swarm.traffic.requests;
  };
  const auto usual = requests_in_two_minutes();
  swarm.conditions.is_short_of_connections = true;
  EXPECT_LT(requests_in_two_minutes(), usual * 2 / 3);
  holder().freeze();
  EXPECT_TRUE(heals_within(1min));
}

TEST_P(Repair, FollowsAJoinWithinTenSeconds) {
  for (int join = 0; join < 6; ++join) {
    swarm.add({.seeds = {0}});
    ASSERT_TRUE(heals_within(10s)) << "join " << join;
  }
}

TEST_P(Repair, TouchesOnlyWhatChanged) {
  swarm.run_for(10min);
  EXPECT_EQ(swarm.traffic.keys_compared, 0);

  Node& lost = holder();
  const auto held = std::ranges::count_if(records, [&](const Record& record) {
    return std::ranges::count(swarm.nearest(record.key, kReplicas), &lost) == 1;
  });
  lost.crash();
  swarm.run_for(1min);
  EXPECT_GE(swarm.traffic.records_repaired, held);
  EXPECT_LE(swarm.traffic.records_repaired, 3 * held);
  EXPECT_LE(swarm.traffic.keys_compared, 8 * kReplicas * held);
}

TEST_P(Repair, ACleanStopHandsOverEvenTheOnlyCopy) {
  Node& leaver = holder();
  Record only = swarm.random_record();
  leaver.store().put({&only, 1}, swarm.unix_now());
  records.push_back(only);
  leaver.stop();
  ASSERT_TRUE(swarm.run_until([&] { return !leaver.is_running(); }, 1900ms, 10ms));
  EXPECT_TRUE(are_replicated(swarm, records));
}

TEST_P(Repair, AReadMendsAStaleReplica) {
  Record newer = records[0];
  newer.expiration += 1;
  swarm.nearest(newer.key, kReplicas).back()->store().put({&newer, 1}, swarm.unix_now());
  EXPECT_EQ(swarm.read(swarm.any_running(), newer.key).records, std::vector{newer});
  swarm.run_for(100ms);
  EXPECT_EQ(replicas_of(swarm, newer), kReplicas);
}

TEST_P(Repair, ARecordThatMissedAHolderFindsItsWayThere) {
  records.push_back(swarm.random_record());
  const auto near = swarm.nearest(records.back().key, 60);
  Node& writer = *near.back();
  near[5]->dht().serve(writer.peer, {writer.dht().sender(), dht::Put{.records = {records.back()}}},
                       [](auto&& /*reply*/) {});
  EXPECT_TRUE(heals_within(10s));
}

TEST_P(Repair, AnOldDiskBringsNoOldValueBack) {
  const Record old = records[0];
  const auto sleepers = swarm.nearest(old.key, 4);
  for (Node* node : sleepers) node->crash();
  records[0] = {old.key, old.subkey, "newer", old.expiration + 1};
  ASSERT_FALSE(swarm.write(swarm.any_running(), records[0]).error);
  swarm.run_for(20s);

  for (Node* node : sleepers) node->start({swarm.any_running().index});
  for (int read = 0; read < 5; ++read) {
    EXPECT_EQ(swarm.read(swarm.any_running(), old.key).records, std::vector{records[0]});
  }
  EXPECT_TRUE(heals_within(10s));
}

TEST_P(Repair, AQuickRestartIsNoticedByItsBootNumber) {
  Node& node = holder();
  node.freeze();
  records[0].expiration += 1;
  for (Node* other : swarm.nearest(records[0].key, 4)) {
    other->store().put({records.data(), 1}, swarm.unix_now());
  }
  node.start({swarm.any_running().index});
  EXPECT_TRUE(heals_within(10s));
}

INSTANTIATE_TEST_SUITE_P(Seeds, Repair, testing::Range(1, 4));

TEST(Digests, CoverEveryPageOfALargeDictionary) {
  Simulator swarm(1);
  swarm.grow(7);
  Record entry = swarm.random_record();
  entry.value.assign(600'000, 'v');
  const auto nodes = swarm.nearest(entry.key, 7);
  for (char subkey = 1; subkey <= 5; ++subkey) {
    entry.subkey.assign(1, subkey);
    for (Node* node : nodes) node->store().put({&entry, 1}, swarm.unix_now());
  }
  nodes[0]->crash();
  swarm.run_for(20s);
  EXPECT_GT(swarm.traffic.keys_compared, 0);
  EXPECT_EQ(swarm.traffic.records_repaired, 0);

  entry.expiration += 1;
  nodes[2]->store().put({&entry, 1}, swarm.unix_now());
  nodes[1]->crash();
  swarm.run_for(20s);
  EXPECT_EQ(replicas_of(swarm, entry), kReplicas);
}

TEST(Joining, NodesThatStartAtTheSameInstantMakeOneSwarm) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Simulator swarm(seed, {.jitter = 10ms});
    for (int i = 0; i < 5; ++i) swarm.add({.seeds = {0}});
    swarm.run_for(500ms);
    for (std::size_t i = 0; i < 5; ++i) EXPECT_EQ(peers_of(swarm[i]), 4) << "seed " << seed;
  }
}

TEST(Joining, ANodeKeepsTryingASeedThatIsNotUpYet) {
  Simulator swarm(1);
  Node& early = swarm.add({.seeds = {1, 99}});
  EXPECT_TRUE(test::fails(swarm.join(early), ErrorCode::unreachable,
                          "node 1: connection refused; node 99: connection refused"));
  swarm.run_for(1h);
  swarm.add();
  EXPECT_TRUE(swarm.run_until([&] { return early.dht().is_healthy(); }, 6s));
  EXPECT_EQ(early.log.size(), 2) << "each seed's failure is reported once";
}

TEST(Joining, ASilentSeedDoesNotHoldUpAGoodOne) {
  Simulator swarm(2);
  swarm.grow(3);
  swarm[0].freeze();
  const Duration start = swarm.elapsed();
  EXPECT_TRUE(test::succeeds(swarm.join(swarm.add({.seeds = {0, 1}}))));
  EXPECT_LT(swarm.elapsed() - start, 1s);
}

TEST(Joining, ANodeReturnsAfterItsSeedsWereDownForTenMinutes) {
  Simulator swarm(3);
  swarm.grow(2);
  Node& node = swarm.add({.seeds = {0, 1}});
  const auto records = fill(swarm, node, 10);
  swarm[0].crash();
  swarm[1].crash();
  swarm.run_for(10s);
  for (int minute = 0; minute < 10; ++minute) {
    EXPECT_FALSE(node.dht().is_healthy());
    swarm.run_for(1min);
  }
  EXPECT_TRUE(has_logged(node, "no peers are left"));

  for (const std::size_t seed : {0, 1}) {
    swarm[seed].wipe();
    swarm[seed].start();
  }
  EXPECT_TRUE(swarm.run_until([&] { return peers_of(node) == 2; }, 6s));
  EXPECT_TRUE(node.dht().is_healthy());
  EXPECT_TRUE(swarm.run_until([&] { return swarm[0].store().usage().records == 10; }, 10s));
}

TEST(Losses, AreOfPeersThatSaidNoGoodbyeAndLastWhileThoseAreTried) {
  Simulator swarm(3);
  swarm.grow(4);
  Node& seed = swarm[0];
  ASSERT_EQ(fill(swarm, seed, 10).size(), 10);
  const auto losses = [&] { return seed.dht().contacts().losses(); };
  const PeerId frozen = swarm[2].dht().self().peer;
  swarm[1].stop();
  swarm.run_for(10s);
  swarm[2].freeze();
  swarm.run_for(1min);
  ASSERT_EQ(losses().size(), 1);
  EXPECT_EQ(losses()[0].contact.peer, frozen);
  EXPECT_EQ(losses()[0].error.code, ErrorCode::timed_out);
  EXPECT_TRUE(swarm.run_until([&] { return losses().empty(); }, 40min, 10s));

  swarm[3].crash();
  swarm.run_for(2h);
  EXPECT_EQ(losses().size(), 1) << "a node that has no other peer keeps trying";
  swarm[3].start();
  EXPECT_TRUE(swarm.run_until([&] { return losses().empty(); }, 1min));
}

TEST(Joining, TheLogOfAFlappingPeerIsShortAndEndsWithHowThingsStand) {
  Simulator swarm(3);
  swarm.grow(1);
  Node& node = swarm.add({.seeds = {0}});
  ASSERT_TRUE(test::succeeds(swarm.join(node)));
  swarm[0].crash();
  Node& flapper = swarm.add({.seeds = {node.index}});
  for (int flap = 0; flap < 20; ++flap) {
    if (flap > 0) flapper.start();
    ASSERT_TRUE(
        swarm.run_until([&] { return peers_of(node) == 1 && flapper.dht().is_healthy(); }, 5s));
    flapper.crash();
    ASSERT_TRUE(swarm.run_until([&] { return peers_of(node) == 0; }, 5s));
  }
  ASSERT_LT(swarm.elapsed(), 1min);
  EXPECT_LE(std::ranges::count(node.log, "no peers are left"), 5);
  node.log.clear();
  swarm.run_for(2min);
  EXPECT_EQ(std::ranges::count(node.log, "no peers are left"), 1);
}

TEST(Joining, AClockThatIsTooFarOffIsNamedWithItsDirection) {
  Simulator swarm(4);
  swarm.add({.clock_offset = 42});
  const std::string seed = swarm[0].peer.to_string();
  EXPECT_TRUE(test::fails(swarm.join(swarm.add({.seeds = {0}})), ErrorCode::refused,
                          "the clock of " + seed + " is 42.0 s ahead of ours"));
  EXPECT_TRUE(test::fails(swarm.join(swarm.add({.seeds = {0}, .clock_offset = 50})),
                          ErrorCode::refused, "8.0 s behind ours"));
  EXPECT_TRUE(test::succeeds(swarm.join(swarm.add({.seeds = {0}, .clock_offset = 40}))));
}

TEST(Healing, ShortLivedPeersLeaveTheSeedsTableClean) {
  Simulator swarm(5, {.encode = false});
  swarm.grow(6);
  const auto records = fill(swarm, swarm[1], 20);
  for (int i = 0; i < 500; ++i) {
    Node& passer = swarm.add({.seeds = {0}});
    swarm.run_for(500ms);
    i % 3 == 0 ? passer.stop() : i % 3 == 1 ? passer.crash() : passer.freeze();
  }
  EXPECT_TRUE(swarm.run_until([&] { return peers_of(swarm[0]) == 5; }, 4min));

  swarm.run_for(1min);
  const Duration start = swarm.elapsed();
  EXPECT_EQ(count_readable(swarm, swarm.add({.seeds = {0}}), records), 20);
  EXPECT_LT(swarm.elapsed() - start, 200ms);
}

TEST(Healing, TheSidesOfASplitMergeAndShareWhatEachStored) {
  for (const Duration split : {Duration(20s), Duration(1h)}) {
    Simulator swarm(6, {.encode = false});
    swarm.grow(50);
    for (std::size_t i = 0; i < swarm.size(); ++i) swarm[i].side = i % 2;
    swarm.run_for(split);
    auto records = fill(swarm, swarm[2], 50);
    std::ranges::copy(fill(swarm, swarm[3], 50), std::back_inserter(records));
    ASSERT_EQ(records.size(), 100);

    for (std::size_t i = 0; i < swarm.size(); ++i) swarm[i].side = 0;
    EXPECT_TRUE(swarm.run_until([&] { return are_replicated(swarm, records); }, 1min, 1s))
        << "after " << to_seconds(split) << " s";
  }
}

TEST(Healing, ASplitThatOnlyAPassingWriterSawLeavesNoHolderOut) {
  Simulator swarm(12);
  swarm.grow(4);
  Node& writer = swarm.add({.seeds = {0}, .client_only = true});
  swarm.run_for(1s);
  // Only the writer has lost touch with these two.
  for (const std::size_t unseen : {2, 3}) writer.cannot_reach.insert(unseen);
  const Record record = swarm.random_record();
  ASSERT_EQ(swarm.write(writer, record).replicas, 2);
  writer.crash();
  EXPECT_TRUE(swarm.run_until([&] { return replicas_of(swarm, record) == 4; }, 10s));
}

TEST(Healing, SwarmsThatStartedApartMergeThroughOneNode) {
  Simulator swarm(7, {.encode = false});
  swarm.grow(100, 0);
  swarm.grow(100, 100);
  swarm.run_for(10min);
  auto records = fill(swarm, swarm[1], 100);
  std::ranges::copy(fill(swarm, swarm[101], 100), std::back_inserter(records));
  ASSERT_EQ(count_readable(swarm, swarm[2], records), 100);

  swarm.add({.seeds = {0, 100}});
  const Duration start = swarm.elapsed();
  EXPECT_TRUE(swarm.run_until([&] { return are_replicated(swarm, records); }, 10min, 5s));
  RecordProperty("seconds", static_cast<int>(to_seconds(swarm.elapsed() - start)));
  EXPECT_EQ(count_readable(swarm, swarm[2], records), 200);
}

TEST(Healing, WhatALoneNodeStoredReachesTheSwarmThatItJoinsLater) {
  Simulator swarm(8);
  Node& loner = swarm.add({.seeds = {1}});
  swarm.run_for(1s);
  const Record record = swarm.random_record();
  const Duration start = swarm.elapsed();
  const auto stored = swarm.write(loner, record);
  EXPECT_TRUE(!stored.error && stored.local_only && stored.replicas == 1);
  EXPECT_TRUE(swarm.read(loner, record.key).local_only);
  EXPECT_EQ(swarm.elapsed(), start);

  loner.side = 1;
  swarm.grow(100, 1);
  loner.side = 0;
  EXPECT_TRUE(swarm.run_until([&] { return replicas_of(swarm, record) == kReplicas; }, 30s));
}

TEST(Healing, ALeaseNeverLapsesUntilItsPublisherDies) {
  Simulator swarm(11, {.jitter = 20ms, .loss = 0.02});
  swarm.grow(30);
  Node& publisher = swarm.add({.seeds = {0}, .client_only = true});
  const Id key = swarm.random_id();
  const auto expiration = [&] { return swarm.unix_now() + 10; };
  publisher.dht().leases().keep(1, {{.key = key}, 10s, expiration, [](auto&& /*outcome*/) {}}, 30s);
  for (int second = 1; second <= 300; ++second) {
    swarm.run_for(1s);
    if (second % 20 == 0) swarm.nearest(key, 1)[0]->freeze();
    ASSERT_FALSE(swarm.read(swarm.any_running(), key).error) << "after " << second << " s";
  }
  publisher.crash();
  swarm.run_for(10s);
  EXPECT_EQ(swarm.read(swarm.any_running(), key).error.value().code, ErrorCode::not_found);
}

TEST(Healing, AClockThatJumpsAheadAndBackLosesNothing) {
  Simulator swarm(9);
  Node& node = swarm.add();
  const auto records = fill(swarm, node, 10);
  node.setup.clock_offset = 1e9;
  swarm.run_for(5min);
  node.setup.clock_offset = 0;
  EXPECT_EQ(count_readable(swarm, node, records), 10);
  EXPECT_TRUE(has_logged(node, "the system clock jumped 1000000000 s ahead"));

  swarm.run_for(25h);
  EXPECT_EQ(node.store().usage().records, 0);
}

TEST(Healing, PeersThatLieAboutTheirNeighboursHideNothing) {
  Simulator swarm(10);
  swarm.grow(100);
  for (std::size_t i = 90; i < 100; ++i) swarm[i].setup.lies = true;
  std::vector<Record> records;
  for (std::size_t i = 0; i < 40; ++i) {
    records.push_back(swarm.random_record());
    ASSERT_FALSE(swarm.write(swarm[i], records.back()).error);
    ASSERT_EQ(swarm.read(swarm[i + 40], records.back().key).records, std::vector{records.back()});
  }
  EXPECT_TRUE(are_replicated(swarm, records));
}

}  // namespace
}  // namespace hivekad::sim
