// Storing and reading in a simulated swarm that is in good health.

#include <cmath>
#include <string>

#include <gtest/gtest.h>

#include <hivekad/value.hpp>

#include "core/owner_key.hpp"
#include "dht/validators/signatures.hpp"
#include "dht/validators/tags.hpp"
#include "sim/checks.hpp"

namespace hivekad::sim {
namespace {

using dht::ReadPlan;

Record subkey_record(const Id& key, const Value& subkey, std::string value, UnixTime expiration) {
  return {key, subkey.to_msgpack(), std::move(value), expiration};
}

/// The mean number of round trips that a read of the latest value takes.
double mean_rounds(std::size_t nodes) {
  Simulator swarm(nodes, {.encode = false});
  swarm.grow(nodes, 0, 2ms);
  const auto records = fill(swarm, swarm.any_running(), 100);
  const Duration start = swarm.elapsed();
  for (const Record& record : records) {
    EXPECT_EQ(swarm.read(swarm.any_running(), record.key).records, std::vector{record});
  }
  return to_seconds(swarm.elapsed() - start) / to_seconds(2 * swarm.conditions.latency) / 100;
}

TEST(Swarm, AThousandNodesFindEveryKeyOnItsFiveNearest) {
  Simulator swarm(1, {.jitter = 20ms});
  swarm.grow(1000, 0, 5ms);
  std::vector<Record> records;
  for (int i = 0; i < 1000; ++i) {
    records.push_back(swarm.random_record());
    if (i % 10 != 9) continue;
    for (const auto& outcome :
         swarm.write(swarm.any_running(), {records.end() - 10, records.end()})) {
      ASSERT_FALSE(outcome.error);
      ASSERT_GE(outcome.replicas, kReplicas);
    }
  }
  EXPECT_TRUE(are_replicated(swarm, records));
  for (int reader = 0; reader < 5; ++reader) {
    EXPECT_EQ(count_readable(swarm, swarm.any_running(), records), records.size());
  }
}

TEST(Swarm, RoundsGrowWithTheLogarithmOfItsSize) {
  EXPECT_DOUBLE_EQ(mean_rounds(16), 1);
  double before = 1;
  for (const std::size_t nodes : {64, 256, 1024}) {
    const double rounds = mean_rounds(nodes);
    RecordProperty("rounds_" + std::to_string(nodes), std::to_string(rounds));
    EXPECT_LT(rounds, 0.5 * std::log2(nodes)) << nodes << " nodes";
    EXPECT_LT(rounds - before, 1.25) << "for four times as many nodes, " << nodes;
    before = rounds;
  }
}

TEST(Swarm, HoldersNameNoContactsThatTheAskerKnows) {
  Simulator swarm(3);
  swarm.grow(16);
  swarm.run_for(1min);
  const std::uint64_t before = swarm.traffic.contacts_named;
  const auto records = fill(swarm, swarm[3], 64);
  EXPECT_EQ(count_readable(swarm, swarm[4], records), 64);
  // Upkeep may name a few meanwhile. The stores and reads would have named over 4,000.
  EXPECT_LT(swarm.traffic.contacts_named - before, 200);
}

TEST(Swarm, AWriteOnALanAsksOnePeerForTheHoldersAndGoesPastASilentOne) {
  constexpr std::size_t kWrites = 100;
  Simulator swarm(4, {.latency = 100us});
  swarm.grow(64);
  swarm.run_for(2min);
  const std::uint64_t before = swarm.traffic.requests;
  for (std::size_t i = 0; i < kWrites; ++i) {
    EXPECT_TRUE(are_replicated(swarm, fill(swarm, swarm.any_running(), 1)));
  }
  EXPECT_LT(swarm.traffic.requests - before, kWrites * (kReplicas + 1));

  const Record record = swarm.random_record();
  Node& writer = *swarm.nearest(record.key, swarm.size()).back();
  swarm.find(writer.dht().contacts().table().nearest(record.key, 1).at(0).peer)->freeze();
  const Duration start = swarm.elapsed();
  EXPECT_GE(swarm.write(writer, record).replicas, kReplicas);
  EXPECT_LT(swarm.elapsed() - start, 200ms);
}

TEST(Swarm, TheSameSeedGivesTheSameRun) {
  const auto run = [](std::uint64_t seed) {
    Simulator swarm(seed, {.jitter = 30ms, .loss = 0.02});
    swarm.grow(40);
    fill(swarm, swarm[3], 50);
    swarm[7].crash();
    swarm.run_for(1min);
    return std::pair(swarm.traffic.requests, swarm.random());
  };
  EXPECT_EQ(run(5), run(5));
  EXPECT_NE(run(5), run(6));
}

TEST(Swarm, ABatchSharesItsRequests) {
  Simulator swarm(2);
  swarm.grow(16);
  swarm.run_for(3s);
  const auto before = swarm.traffic.requests;
  const auto records = fill(swarm, swarm[1], 2000);
  ASSERT_EQ(count_readable(swarm, swarm[2], records), 2000);
  EXPECT_LT(swarm.traffic.requests - before, 400);
}

TEST(Swarm, AClientHoldsNothingAndIsInNobodysTable) {
  Simulator swarm(3);
  swarm.grow(4);
  Node& client = swarm.add({.seeds = {0}, .client_only = true});
  const Record record = swarm.random_record();
  EXPECT_EQ(swarm.write(client, record).replicas, 4);
  EXPECT_EQ(swarm.read(client, record.key).records, std::vector{record});
  EXPECT_EQ(client.store().usage().records, 0);
  for (std::size_t i = 0; i < 4; ++i) EXPECT_EQ(swarm[i].dht().contacts().table().size(), 3);
}

TEST(Swarm, TheLaterExpirationWinsByOneFloatStep) {
  Simulator swarm(4);
  swarm.grow(30);
  const Record first = swarm.random_record();
  Record second = first;
  second.value = "withdrawn";
  ASSERT_FALSE(swarm.write(swarm[1], first).error);
  EXPECT_FALSE(swarm.write(swarm[2], first).error) << "the same record again";

  const auto tie = swarm.write(swarm[2], second);
  ASSERT_TRUE(tie.error);
  EXPECT_EQ(tie.refusals.at(0).receipt.verdict, Verdict::conflict);

  second.expiration = std::nextafter(first.expiration, INFINITY);
  EXPECT_FALSE(swarm.write(swarm[2], second).error);
  const auto late = swarm.write(swarm[1], first);
  ASSERT_TRUE(late.error);
  EXPECT_EQ(late.error->code, ErrorCode::refused);
  EXPECT_EQ(late.refusals.at(0).receipt.verdict, Verdict::superseded);
  EXPECT_EQ(swarm.read(swarm[9], first.key).records, std::vector{second});
}

TEST(Swarm, AReadTellsAbsentFromUnreachable) {
  Simulator swarm(5);
  swarm.grow(3);
  const Record record = swarm.random_record(10s);
  ASSERT_FALSE(swarm.write(swarm[0], record).error);
  swarm.run_for(10s);
  Node& client = swarm.add({.seeds = {0}, .client_only = true});
  EXPECT_EQ(swarm.read(client, record.key).error.value().code, ErrorCode::not_found);
  for (std::size_t i = 0; i < 3; ++i) swarm[i].crash();
  EXPECT_EQ(swarm.read(client, record.key).error.value().code, ErrorCode::unreachable);
  EXPECT_EQ(swarm.write(client, swarm.random_record()).error.value().code, ErrorCode::unreachable);
}

TEST(Swarm, ReadsEndAtTheFirstValueThatIsFreshEnough) {
  Simulator swarm(6);
  swarm.grow(10);
  const Record old = swarm.random_record(1h);
  const Record latest{old.key, old.subkey, "latest", old.expiration + 100};
  const auto holders = swarm.nearest(old.key, kReplicas);
  for (Node* holder : holders) holder->store().put({&old, 1}, swarm.unix_now());
  holders.back()->store().put({&latest, 1}, swarm.unix_now());

  Node& reader = *holders.front();
  const Duration start = swarm.elapsed();
  EXPECT_EQ(swarm.read(reader, old.key, {.enough = old.expiration}).records, std::vector{old});
  EXPECT_EQ(swarm.elapsed(), start) << "its own copy is enough";
  EXPECT_EQ(swarm.read(reader, old.key, {.enough = old.expiration + 1}).records,
            std::vector{latest});
}

TEST(Swarm, ADictionaryLargerThanAMessageIsReadWhole) {
  Simulator swarm(7);
  swarm.grow(8);
  const Id key = swarm.random_id();
  std::vector<Record> records;
  records.reserve(40);
  for (int i = 0; i < 40; ++i) {
    records.push_back(subkey_record(key, i, std::string(100'000, 'x'), swarm.unix_now() + 99));
  }
  const Record small = swarm.random_record();
  ASSERT_FALSE(swarm.write(swarm[1], small).error);
  for (const auto& outcome : swarm.write(swarm[1], records)) ASSERT_FALSE(outcome.error);

  Node& client = swarm.add({.seeds = {0}, .client_only = true});
  for (const ReadPlan& plan : {ReadPlan{}, dht::kLatest}) {
    const auto outcomes = swarm.read(client, {key, small.key, key}, plan);
    EXPECT_TRUE(outcomes[0].records == records);
    EXPECT_EQ(outcomes[1].records, std::vector{small});
    EXPECT_TRUE(outcomes[2].records == records);
  }
}

TEST(Swarm, ADictionaryOfTinySubkeysIsPagedToo) {
  Simulator swarm(8);
  swarm.grow(1);
  const Id key = swarm.random_id();
  std::vector<Record> records;
  records.reserve(70'000);
  for (int i = 0; i < 70'000; ++i)
    records.push_back(subkey_record(key, i, "", swarm.unix_now() + 99));
  swarm[0].store().put(records, swarm.unix_now());
  EXPECT_EQ(swarm.read(swarm.add({.seeds = {0}, .client_only = true}), key).records.size(), 70'000);
}

TEST(Swarm, ALookupMovesPastAFrozenHolderLongBeforeItTimesOut) {
  Simulator swarm(9);
  swarm.grow(50);
  const Record record = swarm.random_record();
  const auto near = swarm.nearest(record.key, 50);
  near[0]->freeze();
  near[3]->freeze();

  const Duration start = swarm.elapsed();
  EXPECT_GE(swarm.write(*near[40], record).replicas, kReplicas);
  EXPECT_EQ(swarm.read(*near[41], record.key).records, std::vector{record});
  EXPECT_LT(swarm.elapsed() - start, 600ms);
}

TEST(Swarm, ASlowNetworkIsNotTakenForAnEmptyOne) {
  Simulator swarm(10, {.latency = 1ms});
  swarm.grow(30);
  const auto records = fill(swarm, swarm[1], 20);
  swarm.conditions.latency = 600ms;
  EXPECT_EQ(count_readable(swarm, swarm[2], records), 20);
}

TEST(Swarm, ACallEndsAtItsDeadline) {
  Simulator swarm(11);
  swarm.grow(3);
  swarm[1].freeze();
  swarm[2].freeze();
  std::vector<ErrorCode> codes;
  const auto note = [&](const auto& outcomes) {
    codes.push_back(outcomes.at(0).error.value().code);
  };
  swarm[0].dht().write({swarm.random_record()}, 250ms, note);
  swarm[0].dht().read({swarm.random_id()}, dht::kLatest, 250ms, note);
  swarm.run_for(249ms);
  EXPECT_TRUE(codes.empty());
  swarm.run_for(1ms);
  EXPECT_EQ(codes, std::vector(2, ErrorCode::timed_out));
}

TEST(Traces, TellEachQuestionOnceWithItsDepthAndOutcome) {
  Simulator swarm(1);
  swarm.grow(400);
  const Record record = swarm.random_record();
  swarm.write(swarm[0], record);
  Node& dead = *swarm.nearest(record.key, 1)[0];
  dead.crash();
  std::vector<Hop> hops;
  dht::ReadPlan plan = dht::kLatest;
  plan.trace = [&](const Hop& hop) { hops.push_back(hop); };
  swarm.read(*swarm.nearest(record.key, 399).back(), record.key, plan);

  std::set<PeerId> asked;
  for (const Hop& hop : hops) {
    EXPECT_TRUE(asked.insert(hop.peer_id).second);
    EXPECT_EQ(hop.node_id, swarm.find(hop.peer_id)->id());
    EXPECT_GE(hop.asked_after, (hop.depth - 1) * 20ms);
    EXPECT_EQ(hop.error && hop.error->code == ErrorCode::unreachable, hop.peer_id == dead.peer);
  }
  EXPECT_TRUE(asked.contains(dead.peer));
  EXPECT_EQ(hops.front().took, 20ms);
  EXPECT_GT(std::ranges::max(hops, {}, &Hop::depth).depth, 1);
  EXPECT_EQ(std::ranges::count(hops, 1, &Hop::records), 4);
}

TEST(Reader, LetsOthersRunBetweenSlicesOfSignatures) {
  Simulator swarm(1);
  Node& holder = swarm.add();
  const OwnerKey owner = OwnerKey::generate();
  const Id key = swarm.random_id();
  for (int i = 0; i < 200; ++i) {
    const Value subkey = Tuple{Bytes(dht::make_tag(dht::kOwnerTag, owner.openssh())), i};
    const Record record{key, subkey.to_msgpack(), "\x01", swarm.unix_now() + 3600};
    ASSERT_FALSE(swarm.write(holder, dht::sign(owner, record).value()).error);
  }
  Node& reader = swarm.add({.seeds = {0}, .client_only = true});
  int checked = 0;
  int checked_before_others_ran = 0;
  reader.dht().add_validator([&](const Record& /*record*/) -> Result<> {
    if (++checked == 1) swarm.after({}, [&] { checked_before_others_ran = checked; });
    return {};
  });
  EXPECT_EQ(swarm.read(reader, key).records.size(), 200);
  EXPECT_EQ(checked_before_others_ran, 64);
}

}  // namespace
}  // namespace hivekad::sim
