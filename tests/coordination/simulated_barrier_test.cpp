// Barriers in the simulator, under loss and churn.

#include <algorithm>
#include <list>
#include <map>

#include "coordination/barrier/participant.hpp"
#include "coordination/world.hpp"

namespace hivekad::sim {
namespace {

using coordination::LauncherRun;
using coordination::Participant;
using test::fails;
using Values = Result<std::vector<Value>>;

const Id kRoundKey = coordination::key_of({"job", "b"}, 0);

/// What a rank brings. `use` tells the runs of a job apart, or the lines of a script. Some values
/// are so large that they are stored apart.
Value value_of(int use, std::uint64_t round, std::int64_t rank) {
  const bool is_large = rank < 4 && (use + round + rank) % 3 == 0;
  return Tuple{use, round, rank, std::string(is_large ? 25'000 : 0, 'x')};
}

/// Enters the next round, and expects to leave it with the values of this use only.
Task<Result<>> pass(Participant& barrier, BarrierOptions options, int use) {
  const std::uint64_t round = barrier.round();
  auto waiting = barrier.wait(value_of(use, round, options.rank), {});
  const Values values = co_await waiting;
  if (!values) co_return values.error();
  std::vector<Value> expected;
  expected.reserve(options.size);
  for (int rank = 0; rank < options.size; ++rank) expected.push_back(value_of(use, round, rank));
  EXPECT_EQ(*values, expected);
  co_return Result<>();
}

/// One process, which passes the rounds up to `end`, each after a pause.
Task<Result<>> pass_rounds(Transport& transport, BarrierOptions options, int use, std::uint64_t end,
                           LauncherRun run) {
  Participant barrier(transport, options, std::move(run));
  while (barrier.round() < end) {
    (co_await dawdle(transport, 3s)).value();
    if (const Result<> passed = co_await pass(barrier, options, use); !passed) co_return passed;
  }
  co_return Result<>();
}

void start_rank(World& world, const BarrierOptions& options, int use, std::uint64_t end,
                const LauncherRun& run = {}) {
  world.act([=](Transport& transport) { return pass_rounds(transport, options, use, end, run); });
}

/// A rank on a client of its own, whose first wait has to fail that way.
void expect_failure(World& world, const BarrierOptions& options, Duration timeout,
                    const Error& expected) {
  world.act([=](Transport& transport) -> Task<Result<>> {
    Participant barrier(transport, options);
    auto waiting = barrier.wait("failed", {timeout});
    const Values values = co_await waiting;
    EXPECT_TRUE(fails(values, expected.code, expected.message));
    co_return Result<>();
  });
}

TEST(SimulatedBarrier, NobodyLeavesBeforeAllHaveEntered) {
  constexpr int kRanks = 6;
  constexpr std::uint64_t kRounds = 6;
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    World world(seed);
    std::map<std::uint64_t, int> entered;
    for (int rank = 0; rank < kRanks; ++rank) {
      world.act([&, rank](Transport& transport) -> Task<Result<>> {
        const BarrierOptions options{"job", "b", rank, kRanks};
        Participant barrier(transport, options);
        for (std::uint64_t round = 0; round < kRounds; ++round) {
          (co_await dawdle(transport, 5s)).value();
          ++entered[round];
          (co_await pass(barrier, options, 0)).value();
          EXPECT_EQ(entered[round], int{kRanks});
        }
        co_return Result<>();
      });
    }
    EXPECT_TRUE(world.finish(kRoundKey));
  }
}

TEST(SimulatedBarrier, ARunGetsNothingFromOneThatEndedOrWasKilled) {
  for (std::uint64_t seed = 0; seed < seeds(20); ++seed) {
    World world(seed);
    for (int run = 0; run < 5; ++run) {
      // The runs differ in size, and an earlier one's records may be the last to expire.
      const auto size = static_cast<std::int64_t>(3 + world.swarm.below(2));
      const Duration ttl = world.swarm.chance(0.5) ? 10min : 1h;
      for (int rank = 0; rank < size; ++rank) {
        start_rank(world, {"job", "b", rank, size, 0, ttl}, run, 3);
      }
      if (run == 4 || world.swarm.chance(0.4)) {
        ASSERT_TRUE(world.finish(kRoundKey));
      } else {
        world.swarm.run_for(1ms * world.swarm.below(8000));
        world.kill_all();
      }
    }
  }
}

TEST(SimulatedBarrier, ARankAloneIsNotReleasedByARunThatEndedOrTimedOut) {
  for (std::uint64_t seed = 0; seed < seeds(4); ++seed) {
    World world(seed);
    for (const int rank : {0, 1, 2}) start_rank(world, {"job", "b", rank, 3}, 0, 1);
    ASSERT_TRUE(world.finish(kRoundKey));
    for (const auto& [rank, missing] : {std::pair(0, "1-2"), {1, "2"}, {2, "0-1"}, {0, "1-2"}}) {
      expect_failure(world, {"job", "b", rank, 3}, 1min,
                     {ErrorCode::timed_out, std::string("missing: ") + missing});
      ASSERT_TRUE(world.finish({}));
    }
    for (const int rank : {0, 1, 2}) start_rank(world, {"job", "b", rank, 3}, 1, 1);
    EXPECT_TRUE(world.finish(kRoundKey));
  }
}

TEST(SimulatedBarrier, OneNameServesAScriptSeveralTimes) {
  for (std::uint64_t seed = 0; seed < seeds(100); ++seed) {
    World world(seed);
    for (int rank = 0; rank < 4; ++rank) {
      world.act([rank](Transport& transport) -> Task<Result<>> {
        const BarrierOptions options{"job", "b", rank, 4};
        for (int line = 0; line < 5; ++line) {
          Participant barrier(transport, options);
          (co_await pass(barrier, options, line)).value();
        }
        co_return Result<>();
      });
    }
    EXPECT_TRUE(world.finish(kRoundKey));
  }
}

TEST(SimulatedBarrier, ARankThatTheLauncherRestartsRepeatsRoundsThatTheOthersHaveLeft) {
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    World world(seed);
    for (const int rank : {0, 1}) start_rank(world, {"job", "b", rank, 3}, 0, 5, {"f-1"});
    world.act([&](Transport& transport) -> Task<Result<>> {
      // Each process starts at some round that an earlier one has reached. The last but one ends
      // the job, so the last has nobody to meet.
      std::uint64_t reached = 0;
      for (int restarts = 0; restarts < 5; ++restarts) {
        const BarrierOptions options{"job", "b", 2, 3, world.swarm.below(reached + 1)};
        reached = restarts < 3 ? reached + 1 : 5;
        auto passing = pass_rounds(transport, options, 0, reached, {"f-1", restarts});
        (co_await passing).value();
      }
      co_return Result<>();
    });
    EXPECT_TRUE(world.finish(kRoundKey));
  }
}

TEST(SimulatedBarrier, ARankThatRestartsByItselfResumesOrRepeatsItsLastRound) {
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    World world(seed);
    for (const int rank : {0, 1}) start_rank(world, {"job", "b", rank, 3}, 0, 6);
    world.act([](Transport& transport) -> Task<Result<>> {
      const std::vector<std::pair<std::uint64_t, std::uint64_t>> lives = {{0, 2}, {2, 4}, {3, 6}};
      for (const auto& [first, end] : lives) {
        auto passing = pass_rounds(transport, {"job", "b", 2, 3, first}, 0, end, {});
        (co_await passing).value();
      }
      co_return Result<>();
    });
    EXPECT_TRUE(world.finish(kRoundKey));
  }
}

TEST(SimulatedBarrier, RanksThatOnlyPollMeet) {
  for (std::uint64_t seed = 0; seed < seeds(4); ++seed) {
    World world(seed);
    for (int rank = 0; rank < 3; ++rank) {
      world.act([rank](Transport& transport) -> Task<Result<>> {
        Participant barrier(transport, {"job", "b", rank, 3});
        while (barrier.round() < 2) {
          (co_await dawdle(transport, 10s)).value();
          auto polling = barrier.wait(rank, {0s});
          const Values values = co_await polling;
          EXPECT_TRUE(values || fails(values, ErrorCode::timed_out));
        }
        co_return Result<>();
      });
    }
    EXPECT_TRUE(world.finish(kRoundKey));
  }
}

TEST(SimulatedBarrier, DisputesAreToldToBothSides) {
  for (std::uint64_t seed = 0; seed < seeds(20); ++seed) {
    World world(seed);
    for (const int i : {0, 1}) {
      expect_failure(world, {"job", "sizes", i, 3 + i}, 5min,
                     {ErrorCode::refused, "disagree on the size"});
      expect_failure(world, {"job", "b", 1, 3}, 5min,
                     {ErrorCode::refused, "two live processes claim rank 1"});
    }
    EXPECT_TRUE(world.finish(kRoundKey));
  }
}

/// The messages for each rank in the first round, and in the second.
std::vector<double> messages_among(int size) {
  World world(1, 0);
  std::vector<Transport*> transports;
  std::list<Participant> barriers;
  for (int rank = 0; rank < size; ++rank) {
    transports.push_back(world.transport_on(world.add_client()).get());
    barriers.emplace_back(*transports.back(), BarrierOptions{"job", "b", rank, size});
  }
  world.swarm.run_for(3s);
  const auto sent = [&traffic = world.swarm.traffic] {
    return static_cast<double>(traffic.requests + traffic.notifications);
  };
  std::vector<double> messages;
  for (int round = 0; round < 2; ++round) {
    const double before = sent();
    for (int rank = 0; Participant & barrier : barriers) {
      world.act(*transports[rank], [&barrier, rank, size](Transport& transport) -> Task<Result<>> {
        (co_await dawdle(transport, 300ms)).value();
        auto waiting = barrier.wait(rank, {});
        EXPECT_EQ((co_await waiting).value().back(), Value(size - 1));
        co_return Result<>();
      });
      ++rank;
    }
    EXPECT_TRUE(world.finish({}));
    messages.push_back((sent() - before) / size);
  }
  return messages;
}

TEST(SimulatedBarrier, MessagesGrowLinearlyUpTo256Ranks) {
  const std::vector<double> among_few = messages_among(16);
  const std::vector<double> among_many = messages_among(256);
  for (const int round : {0, 1}) {
    const std::string name = "messages_in_round_" + std::to_string(round) + "_for_each_of_";
    RecordProperty(name + "16", std::to_string(among_few[round]));
    RecordProperty(name + "256", std::to_string(among_many[round]));
    EXPECT_LT(among_many[round], 1.2 * among_few[round]);
  }
  EXPECT_LT(among_many[0], 40);
  EXPECT_LT(among_many[1], 20);
}

TEST(SimulatedBarrier, EachOf150RanksMovesUnderTwoCopiesOfTheValues) {
  constexpr int kRanks = 150;
  constexpr std::size_t kBytes = 6000;
  World world(1, 0);
  std::vector<std::pair<Node*, Transport*>> clients;
  std::list<Participant> barriers;
  for (int rank = 0; rank < kRanks; ++rank) {
    Node& node = world.add_client(100e6);
    clients.emplace_back(&node, world.transport_on(node).get());
    barriers.emplace_back(*clients.back().second, BarrierOptions{"job", "b", rank, kRanks});
  }
  world.swarm.run_for(3s);
  for (const Duration spread : {300ms, 300ms, 10'000ms}) {
    for (int rank = 0; Participant & barrier : barriers) {
      clients[rank].first->link = {};
      world.act(*clients[rank].second, [&, rank](Transport& transport) -> Task<Result<>> {
        (co_await dawdle(transport, spread)).value();
        auto waiting = barrier.wait(std::string(kBytes, static_cast<char>('a' + rank % 26)), {});
        EXPECT_EQ((co_await waiting).value().at(27), Value(std::string(kBytes, 'b')));
        co_return Result<>();
      });
      ++rank;
    }
    ASSERT_TRUE(world.finish({}));
    world.swarm.run_for(3s);
    double bytes = 0;
    for (const auto& [node, transport] : clients) {
      bytes += static_cast<double>(node->link.bytes_received + node->link.bytes_sent);
    }
    const double copies = bytes / kRanks / (kRanks * kBytes);
    RecordProperty("copies_in_round_" + std::to_string(barriers.front().round() - 1),
                   std::to_string(copies));
    EXPECT_GT(copies, 1);
    EXPECT_LT(copies, 2);
  }
}

TEST(SimulatedBarrier, ARankWhoseLargeValueIsRefusedIsMissing) {
  World world(1, 0);
  const std::string large(30'000, 'x');
  for (int rank = 0; rank < 3; ++rank) {
    world.act([&, rank](Transport& transport) -> Task<Result<>> {
      Participant barrier(transport, {"job", "b", rank, 3});
      auto waiting = barrier.wait(rank == 1 ? std::string(9 << 20, 'x') : large, {20s});
      const Values values = co_await waiting;
      EXPECT_TRUE(fails(values, rank == 1 ? ErrorCode::refused : ErrorCode::timed_out));
      EXPECT_EQ(barrier.missing(), std::vector<std::int64_t>(rank == 1 ? 0 : 1, 1));
      co_return Result<>();
    });
  }
  EXPECT_TRUE(world.finish({}));
}

}  // namespace
}  // namespace hivekad::sim
