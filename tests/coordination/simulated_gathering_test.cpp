// A barrier's gathered rounds in the simulator, and each way in which they fall back on the DHT.

#include <array>
#include <list>

#include "coordination/barrier/participant.hpp"
#include "coordination/world.hpp"

namespace hivekad::sim {
namespace {

/// Four ranks on a fast network, which have passed so many rounds that the next is gathered.
class NearRanks {
 public:
  static constexpr int kSize = 4;
  static constexpr std::uint64_t kNext = 6;

  struct Process {
    Node& node;
    std::shared_ptr<SimulatedTransport> transport;
    std::optional<coordination::Participant> barrier;
  };

  explicit NearRanks(std::uint64_t seed, bool can_reach_first = true) : world(seed, 0) {
    world.swarm.conditions = {.latency = 200us, .jitter = 200us};
    for (int rank = 0; rank < kSize; ++rank) start(rank, 0, {"f-1"});
    if (!can_reach_first) at[2]->node.cannot_reach.insert(at[0]->node.index);
    for (int rank = 0; rank < kSize; ++rank) pass(rank, kNext);
    EXPECT_TRUE(world.finish({}));
  }
  NearRanks(const NearRanks&) = delete;
  NearRanks& operator=(const NearRanks&) = delete;
  ~NearRanks() { world.kill_all(); }

  void start(int rank, std::uint64_t round, const coordination::LauncherRun& run) {
    Node& node = world.add_client();
    at[rank] = &processes_.emplace_back(node, world.transport_on(node));
    at[rank]->barrier.emplace(*at[rank]->transport, BarrierOptions{"job", "b", rank, kSize, round},
                              run);
    world.swarm.run_for(20ms);
  }

  /// Passes the rounds up to `end`, each after a pause.
  void pass(int rank, std::uint64_t end, Duration longest_pause = 10ms) {
    auto& barrier = *at[rank]->barrier;
    world.act(*at[rank]->transport, [=, &barrier](Transport& transport) -> Task<Result<>> {
      for (std::uint64_t round = barrier.round(); round < end; ++round) {
        (co_await dawdle(transport, longest_pause)).value();
        auto waiting = barrier.wait(round * 10 + rank, {});
        const auto values = co_await waiting;
        if (!values) co_return values.error();
        for (int i = 0; i < kSize; ++i) EXPECT_EQ(values->at(i), Value(round * 10 + i));
      }
      co_return Result<>();
    });
  }

  void enter_and_die(int rank, const Value& value, Duration after) {
    static_cast<void>(at[rank]->barrier->wait(value, {}));
    world.swarm.run_for(after);
    at[rank]->transport->kill();
  }

  void expect_error(int rank, Duration timeout, const Error& error) {
    auto& barrier = *at[rank]->barrier;
    world.act(*at[rank]->transport, [=, &barrier](Transport& /*transport*/) -> Task<Result<>> {
      auto waiting = barrier.wait("failed", {timeout});
      const auto values = co_await waiting;
      EXPECT_TRUE(test::fails(values, error.code, error.message));
      co_return Result<>();
    });
  }

  static Id key(std::uint64_t round) { return coordination::key_of({"job", "b"}, round); }
  /// One if the round was gathered quickly.
  std::size_t records_of(std::uint64_t round) {
    return world.swarm.read(world.add_client(), key(round)).records.size();
  }

  World world;
  Process* at[kSize] = {};

 private:
  std::list<Process> processes_;
};

constexpr std::uint64_t kNext = NearRanks::kNext;

TEST(SimulatedGathering, ARoundCostsOneStoreAndNoSubscription) {
  NearRanks ranks(1);
  const Traffic before = ranks.world.swarm.traffic;
  for (const int rank : {0, 1, 2, 3}) ranks.pass(rank, kNext + 100, 1ms);
  ASSERT_TRUE(ranks.world.finish({}));
  EXPECT_EQ(ranks.world.swarm.traffic.notifications, before.notifications);
  EXPECT_EQ(ranks.records_of(kNext + 99), 1);
}

TEST(SimulatedGathering, RoundsOfAnyPaceSurviveLossAndTheDeathOfHolders) {
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    NearRanks ranks(seed);
    const Duration pause = std::array{20ms, 200ms, 1500ms}[seed % 3];
    for (const int rank : {0, 1, 2, 3}) ranks.pass(rank, kNext + 30, pause);
    ranks.world.swarm.conditions.loss = 0.03;
    ranks.world.swarm.run_for(10s);
    EXPECT_TRUE(ranks.world.finish(NearRanks::key(0)));
  }
}

TEST(SimulatedGathering, ARankThatCannotReachTheGathererDelaysNobody) {
  NearRanks ranks(1, false);
  for (const int rank : {0, 1, 2, 3}) ranks.pass(rank, kNext + 10);
  ranks.world.swarm.run_for(500ms);
  EXPECT_EQ(ranks.at[2]->barrier->round(), kNext + 10);
  EXPECT_EQ(ranks.records_of(kNext + 9), 4);
}

TEST(SimulatedGathering, ARankWhoseReplyIsLostFindsTheOutcome) {
  NearRanks ranks(1);
  ranks.at[0]->node.cannot_reach.insert(ranks.at[2]->node.index);
  for (const int rank : {0, 1, 2, 3}) ranks.pass(rank, kNext + 1);
  EXPECT_TRUE(ranks.world.finish({}, 10s));
}

TEST(SimulatedGathering, NobodyIsReleasedUntilTheOutcomeIsStored) {
  NearRanks ranks(1);
  for (Node* holder : ranks.world.swarm.nearest({}, World::kHolders)) {
    ranks.at[0]->node.cannot_reach.insert(holder->index);
  }
  for (const int rank : {0, 1, 2, 3}) ranks.pass(rank, kNext + 1);
  ranks.world.swarm.run_for(2s);
  EXPECT_EQ(ranks.at[1]->barrier->round(), kNext);
  ranks.at[0]->node.cannot_reach.clear();
  EXPECT_TRUE(ranks.world.finish({}));
}

TEST(SimulatedGathering, ARestartedRankRepeatsRoundsAfterTheOthersAndAHolderHaveGone) {
  for (std::uint64_t seed = 0; seed < seeds(4); ++seed) {
    NearRanks ranks(seed);
    for (const int rank : {0, 1, 2, 3}) ranks.pass(rank, kNext + 3);
    ASSERT_TRUE(ranks.world.finish({}));
    ranks.world.kill_all();
    ranks.world.swarm.nearest(NearRanks::key(0), 3)[seed % 3]->crash();
    const int rank = static_cast<int>(seed % 4);
    ranks.start(rank, seed % (kNext + 3), {"f-1", 1});
    ranks.pass(rank, kNext + 3);
    EXPECT_TRUE(ranks.world.finish({}));
    ranks.start(rank, kNext, {"f-2", 2});
    ranks.expect_error(rank, 20s, {ErrorCode::timed_out, "1 of 4 ranks"});
    EXPECT_TRUE(ranks.world.finish({}));
  }
}

TEST(SimulatedGathering, ARankThatRestartsByItselfRepeatsItsLastRoundAndGatheringResumes) {
  for (std::uint64_t seed = 0; seed < seeds(4); ++seed) {
    NearRanks ranks(seed);
    const int rank = static_cast<int>(seed % 4);
    ASSERT_EQ(ranks.records_of(kNext - 1), 1);
    ranks.at[rank]->transport->kill();
    ranks.start(rank, kNext - 1, {});
    for (const int each : {0, 1, 2, 3}) ranks.pass(each, kNext + 8);
    EXPECT_TRUE(ranks.world.finish({}));
    EXPECT_EQ(ranks.records_of(kNext + 7), 1);
  }
}

TEST(SimulatedGathering, RanksThatDieAfterEnteringStillCount) {
  NearRanks ranks(1);
  for (const int rank : {0, 1}) ranks.enter_and_die(rank, kNext * 10 + rank, 60ms);
  for (const int rank : {2, 3}) ranks.pass(rank, kNext + 1);
  EXPECT_TRUE(ranks.world.finish({}));
}

TEST(SimulatedGathering, ARankThatRestartsAndEntersAgainCountsWithItsLatestValue) {
  for (const Duration lifetime : {5ms, 100ms}) {
    NearRanks ranks(1);
    ranks.enter_and_die(1, "old", lifetime);
    ranks.start(1, kNext, {"f-1", 1});
    ranks.pass(1, kNext + 2);
    ranks.world.swarm.run_for(50ms);
    for (const int rank : {0, 2, 3}) ranks.pass(rank, kNext + 2);
    EXPECT_TRUE(ranks.world.finish({}));
  }
}

TEST(SimulatedGathering, ATimeoutNamesTheMissingAndTheRoundCanBeEnteredAgain) {
  for (const Duration timeout : {80ms, 600ms, 5000ms}) {
    NearRanks ranks(1);
    for (const int rank : {0, 1, 3}) {
      ranks.expect_error(rank, timeout, {ErrorCode::timed_out, "3 of 4 ranks; missing: 2"});
    }
    ASSERT_TRUE(ranks.world.finish({}));
    for (const int rank : {0, 1, 3}) ranks.pass(rank, kNext + 2);
    ranks.world.swarm.run_for(50ms);
    ranks.pass(2, kNext + 2);
    EXPECT_TRUE(ranks.world.finish({}));
  }
}

TEST(SimulatedGathering, ASecondProcessWithTheSameRankIsTold) {
  NearRanks ranks(1);
  NearRanks::Process* first = ranks.at[1];
  ranks.start(1, kNext, {});
  ranks.expect_error(1, 1min, {ErrorCode::refused, "two live processes claim rank 1"});
  // Longer than the clocks differ.
  ranks.world.swarm.run_for(3s);
  ranks.at[1] = first;
  for (const int rank : {0, 1, 2, 3}) ranks.pass(rank, kNext + 1);
  EXPECT_TRUE(ranks.world.finish({}));
}

}  // namespace
}  // namespace hivekad::sim
