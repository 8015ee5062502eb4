// Swarms that grow and shrink fast, and holders whose disks fail.

#include <algorithm>
#include <string>

#include <gtest/gtest.h>

#include "sim/checks.hpp"

namespace hivekad::sim {
namespace {

std::uint64_t records_in(Simulator& swarm) {
  std::uint64_t count = 0;
  for (std::size_t i = 0; i < swarm.size(); ++i) count += swarm[i].store().usage().records;
  return count;
}

Node& client_of(Simulator& swarm, std::size_t seed = 0) {
  Node& client = swarm.add({.seeds = {seed}, .client_only = true});
  EXPECT_TRUE(swarm.join(client));
  return client;
}

TEST(Growth, FormerHoldersGiveNoOldValueAndThenGiveTheirCopiesUp) {
  Simulator swarm(1, {.jitter = 20ms});
  swarm.grow(3);
  auto records = fill(swarm, swarm[1], 200);
  const Id dictionary = swarm.random_id();
  std::vector<Record> items{{dictionary, "\x01", "early", records[0].expiration},
                            {dictionary, "\x02", "late", records[0].expiration}};
  ASSERT_FALSE(swarm.write(swarm[1], items[0]).error);

  swarm.grow(37);
  for (Record& record : records) record = {record.key, record.subkey, "new", record.expiration + 1};
  for (const auto& outcome : swarm.write(swarm[20], records)) ASSERT_FALSE(outcome.error);
  ASSERT_FALSE(swarm.write(swarm[20], items[1]).error);

  for (std::size_t seed = 0; seed < 3; ++seed) {
    Node& client = client_of(swarm, seed);
    for (const Record& record : records) {
      ASSERT_EQ(swarm.read(client, record.key, {}).records, std::vector{record});
    }
    EXPECT_EQ(swarm.read(client, dictionary, {}).records, items);
  }
  EXPECT_TRUE(swarm.run_until([&] { return records_in(swarm) == 202 * kReplicas; }, 1min));
  EXPECT_TRUE(are_replicated(swarm, records));
}

TEST(Growth, ANodeThatHasNotBeenFilledIsNoWitnessOfAbsence) {
  Simulator swarm(2, {.latency = 25ms, .jitter = 20ms, .encode = false});
  swarm.grow(3);
  const auto records = fill(swarm, swarm[1], 50'000);
  Node& reader = client_of(swarm);
  for (int i = 0; i < 37; ++i) swarm.add({.seeds = {0}});

  std::size_t rounds_while_filling = 0;
  const auto is_filling = [&](Node* node) {
    return node->dht().sender().phase != dht::Phase::filled;
  };
  for (std::size_t first = 0; first < 3000; first += 50) {
    rounds_while_filling += std::ranges::any_of(swarm.nearest({}, 40), is_filling) ? 1 : 0;
    ASSERT_EQ(count_readable(swarm, reader, std::span(records).subspan(first, 50)), 50) << first;
  }
  EXPECT_GE(rounds_while_filling, 3);
  EXPECT_TRUE(swarm.run_until(
      [&] { return std::ranges::none_of(swarm.nearest({}, 40), is_filling); }, 1min));
  EXPECT_EQ(swarm.read(reader, swarm.random_id()).error.value().code, ErrorCode::not_found);
}

/// The parameter is the time from one stop to the next, in milliseconds.
class Shrinking : public testing::TestWithParam<int> {};

TEST_P(Shrinking, EightOfTenStopAndNoRecordIsLost) {
  Simulator swarm(3, {.latency = 50ms, .encode = false});
  swarm.grow(10);
  const auto records = fill(swarm, swarm[1], 20'000);
  ASSERT_EQ(records.size(), 20'000);
  for (std::size_t i = 2; i < 10; ++i) {
    swarm[i].stop();
    swarm.run_for(1ms * GetParam());
  }
  ASSERT_TRUE(swarm.run_until([&] { return swarm.nearest({}, 10).size() == 2; }, 1min));
  for (std::size_t i = 2; i < 10; ++i) EXPECT_EQ(swarm[i].records_left, 0);
  EXPECT_EQ(count_readable(swarm, swarm[0], records), records.size());
}

INSTANTIATE_TEST_SUITE_P(Spacings, Shrinking, testing::Values(0, 700));

TEST(Stop, DoesNotRelyOnAFormerHolderThatIsJustGivingItsCopyUp) {
  for (Duration pause = 4s; pause < 20s; pause += 500ms) {
    Simulator swarm(8);
    swarm.grow(1);
    const auto records = fill(swarm, swarm[0], 50);
    swarm.grow(12);
    // For some pause, its erasure is on the way to the disk while the others are leaving.
    swarm[0].faults.delay = 1s;
    swarm.run_for(pause);
    for (std::size_t i = 1; i < swarm.size(); ++i) swarm[i].stop();
    ASSERT_TRUE(swarm.run_until([&] { return swarm.nearest({}, 2).size() == 1; }, 1min));
    swarm.run_for(1min);
    EXPECT_EQ(count_readable(swarm, swarm[0], records), records.size()) << to_seconds(pause);
  }
}

TEST(Stop, CountsWhatNobodyWouldTake) {
  Simulator swarm(4);
  swarm.grow(2);
  swarm[0].faults.is_full = true;
  ASSERT_EQ(fill(swarm, swarm[1], 30).size(), 30);
  swarm[1].stop(5s);
  swarm.run_for(4s);
  EXPECT_TRUE(swarm[1].is_running());
  swarm.run_for(2s);
  EXPECT_FALSE(swarm[1].is_running());
  EXPECT_EQ(swarm[1].records_left, 30);
}

TEST(Stop, TakesNoTimeWithNothingToHandOver) {
  Simulator swarm(5, {.latency = 50ms});
  swarm.grow(10);
  swarm[3].stop();
  swarm.run_for(1ms);
  EXPECT_FALSE(swarm[3].is_running());
}

TEST(FailingDisk, ARefusedReplicaIsSentAgainSoonAfterTheHolderRecovers) {
  for (const DiskFaults faults : {DiskFaults{.is_full = true}, DiskFaults{.write_failures = 1}}) {
    Simulator swarm(6);
    swarm.grow(8);
    auto records = fill(swarm, swarm[1], 100);
    swarm[2].faults = faults;
    // It misses some as a writer sends them, and others as they are repaired.
    std::ranges::copy(fill(swarm, swarm[1], 100), std::back_inserter(records));
    swarm[3].crash();
    swarm.run_for(10min);
    ASSERT_FALSE(are_replicated(swarm, records));
    swarm[2].faults = {};
    EXPECT_TRUE(swarm.run_until([&] { return are_replicated(swarm, records); }, 40s));
  }
}

TEST(FailingDisk, AHolderThatCannotReadIsNoWitnessOfAbsence) {
  Simulator swarm(7);
  swarm.grow(5);
  const auto records = fill(swarm, swarm[1], 20);
  Node& reader = client_of(swarm);
  for (std::size_t i = 0; i < 4; ++i) swarm[i].faults.read_failures = 1;
  EXPECT_EQ(count_readable(swarm, reader, records), 20);
  EXPECT_GT(swarm[0].dht().metrics().store_read_failures, 0);
  EXPECT_NE(swarm[0].dht().storage_problem().find("input/output"), std::string::npos);

  swarm[4].faults.read_failures = 1;
  const Error error = swarm.read(reader, records[0].key).error.value();
  EXPECT_EQ(error.code, ErrorCode::unreachable) << error.message;
}

}  // namespace
}  // namespace hivekad::sim
