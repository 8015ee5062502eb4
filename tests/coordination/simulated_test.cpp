// Barriers and registries in the simulator, under loss and churn.

#include <algorithm>
#include <cstdlib>
#include <list>
#include <set>

#include <gtest/gtest.h>

#include "coordination/actor.hpp"
#include "coordination/meeting.hpp"
#include "coordination/registry/roster.hpp"
#include "support/results.hpp"

namespace hivekad::sim {
namespace {

using coordination::Board;
using coordination::Roster;
using test::fails;
using test::succeeds;

constexpr std::size_t kHolders = 16;

/// HIVEKAD_SEEDS asks for a long run.
std::uint64_t seeds(std::uint64_t usual) {
  const char* wanted = std::getenv("HIVEKAD_SEEDS");
  return wanted == nullptr ? usual : std::stoull(wanted);
}

/// Holders that come and go, on a network that loses messages, and actors on clients of theirs.
class World {
 public:
  explicit World(std::uint64_t seed, double loss = 0.03)
      : swarm(seed, {.jitter = 20ms}), seed_(seed), loss_(loss) {
    swarm.grow(kHolders);
  }
  // A trace does not reach the actors' threads.
  ~World() {
    if (testing::Test::HasFailure() && !had_failed_) ADD_FAILURE() << "the seed was " << seed_;
  }

  Node& add_client() {
    // Enough seeds that some outlive its joining.
    std::vector<std::size_t> seeds(5);
    std::ranges::generate(seeds, [&] { return any_holder().index; });
    const double clock_offset = static_cast<double>(swarm.below(2000)) / 1000 - 1;
    return swarm.add({.seeds = seeds, .client_only = true, .clock_offset = clock_offset});
  }
  Actor& act(Actor::Script script) {
    return actors.emplace_back(swarm, add_client(), std::move(script));
  }

  /// Runs until all actors are done, and meanwhile replaces a holder of the key every few seconds.
  bool finish(const std::optional<Id>& key, Duration limit = 20min) {
    swarm.conditions.loss = loss_;
    const auto is_done = [&] { return std::ranges::all_of(actors, &Actor::is_done); };
    for (const Duration end = swarm.elapsed() + limit; swarm.elapsed() < end;) {
      if (swarm.run_until(is_done, 1ms * swarm.below(8000))) return true;
      if (!key) continue;
      Node& doomed = *swarm.nearest(*key, 3)[swarm.below(3)];
      swarm.chance(0.5) ? doomed.crash() : doomed.freeze();
      swarm.add({.seeds = {any_holder().index, any_holder().index}});
      if (swarm.run_until(is_done, 4s)) return true;
    }
    return false;
  }

  Simulator swarm;
  std::list<Actor> actors;

 private:
  Node& any_holder() { return *swarm.nearest(swarm.random_id(), 1)[0]; }

  std::uint64_t seed_;
  double loss_;
  bool had_failed_ = testing::Test::HasFailure();
};

Result<std::vector<Value>> meet(Board& board, const BarrierOptions& options,
                                Duration timeout = 5min) {
  std::vector<std::int64_t> missing;
  return coordination::meet(board, options, options.rank * 10, {timeout}, missing);
}

void dawdle(Board& board, Duration longest) {
  board.pause({Duration(board.random() % longest.count())}).value();
}

TEST(SimulatedBarrier, NobodyLeavesBeforeAllHaveEntered) {
  constexpr int kRanks = 6;
  constexpr std::uint64_t kRounds = 6;
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    World world(seed);
    std::map<std::uint64_t, int> entered;
    for (int rank = 0; rank < kRanks; ++rank) {
      world.act([&, rank](Board& board) {
        for (std::uint64_t round = 0; round < kRounds; ++round) {
          dawdle(board, 5s);
          ++entered[round];
          const auto values = meet(board, {"job", "step", rank, kRanks, round});
          ASSERT_TRUE(succeeds(values));
          EXPECT_EQ(entered[round], kRanks);
          EXPECT_EQ(*values, (std::vector<Value>{0, 10, 20, 30, 40, 50}));
        }
      });
    }
    EXPECT_TRUE(world.finish(coordination::key_of({"job", "step"})));
  }
}

TEST(SimulatedBarrier, ARankThatRestartsCountsOnceAndArrivalsOutliveTheirProcess) {
  for (std::uint64_t seed = 0; seed < seeds(4); ++seed) {
    World world(seed);
    const Id key = coordination::key_of({"job", "b"});
    for (int life = 0; life < 3; ++life) {
      // Each life's arrival would expire before that of the one before.
      world.act([&](Board& board) {
        EXPECT_TRUE(fails(meet(board, {"job", "b", 0, 3, 0, 1h - life * 1min}, 20s),
                          ErrorCode::timed_out, "with 1 of 3 ranks; missing: 1-2"));
      });
      ASSERT_TRUE(world.finish(key));
    }
    world.actors.clear();
    for (const int rank : {1, 2}) {
      world.act(
          [rank](Board& board) { EXPECT_TRUE(succeeds(meet(board, {"job", "b", rank, 3}))); });
    }
    world.act([](Board& board) {
      EXPECT_TRUE(
          fails(meet(board, {"next job", "b", 2, 3}, 20s), ErrorCode::timed_out, "missing: 0-1"));
    });
    EXPECT_TRUE(world.finish(key));
  }
}

TEST(SimulatedBarrier, DisputesAreToldToBothSides) {
  // With seed 58, a look misses every copy of the rival's arrival.
  for (std::uint64_t seed = 58; seed < 58 + seeds(4); ++seed) {
    World world(seed);
    for (const int i : {0, 1}) {
      world.act([i](Board& board) {
        EXPECT_TRUE(fails(meet(board, {"job", "sizes", i, 3 + i}), ErrorCode::refused,
                          "disagree on the size"));
      });
      world.act([](Board& board) {
        EXPECT_TRUE(fails(meet(board, {"job", "twins", 1, 3}), ErrorCode::refused,
                          "two live processes claim rank 1"));
      });
    }
    EXPECT_TRUE(world.finish(coordination::key_of({"job", "twins"})));
  }
}

TEST(SimulatedBarrier, MessagesGrowLinearlyUpTo256Ranks) {
  const auto messages_for_each = [](int size) {
    World world(1, 0);
    std::vector<Node*> clients(size);
    std::ranges::generate(clients, [&] { return &world.add_client(); });
    world.swarm.run_for(3s);
    const Traffic before = world.swarm.traffic;
    for (int rank = 0; rank < size; ++rank) {
      world.actors.emplace_back(world.swarm, *clients[rank], [=](Board& board) {
        dawdle(board, 300ms);
        EXPECT_EQ(meet(board, {"job", "b", rank, size})->size(), size);
      });
    }
    EXPECT_TRUE(world.finish({}));
    const Traffic& after = world.swarm.traffic;
    return static_cast<double>(after.requests + after.notices - before.requests - before.notices) /
           size;
  };
  const double among_few = messages_for_each(16);
  const double among_many = messages_for_each(256);
  RecordProperty("messages_for_each_of_16", std::to_string(among_few));
  RecordProperty("messages_for_each_of_256", std::to_string(among_many));
  EXPECT_LT(among_many, 20);
  EXPECT_LT(among_many, 1.2 * among_few);
}

/// Claims dispatcher 0, and stays to keep its lease.
struct Claimant {
  Claimant(World& world, Node& node, const std::string& wanted, Duration spread) : address(wanted) {
    world.actors.emplace_back(world.swarm, node, [this, spread](Board& board) {
      dawdle(board, spread);
      outcome =
          roster.emplace(board, RegistryOptions{"r", 1, 1}).register_dispatcher(0, address, {2min});
    });
  }

  std::string address;
  std::optional<Roster> roster;
  Result<> outcome;
};

const Id kClaimed = coordination::dispatcher_key({"r"}, 0);

TEST(SimulatedRegistry, OfRacingClaimsExactlyOneWins) {
  for (std::uint64_t seed = 0; seed < seeds(60); ++seed) {
    World world(seed, static_cast<double>(seed % 3) * 0.05);
    std::vector<Node*> nodes(2 + seed % 4);
    std::ranges::generate(nodes, [&] { return &world.add_client(); });
    world.swarm.run_for(1s);
    std::list<Claimant> claimants;
    for (Node* node : nodes) {
      claimants.emplace_back(world, *node, "host:" + std::to_string(world.swarm.random()), 100ms);
    }
    ASSERT_TRUE(world.finish(kClaimed));
    const auto has_won = [](const Claimant& claimant) { return !!claimant.outcome; };
    ASSERT_EQ(std::ranges::count_if(claimants, has_won), 1);
    const std::string winner = std::ranges::find_if(claimants, has_won)->address;
    for (const Claimant& claimant : claimants) {
      EXPECT_TRUE(claimant.outcome || fails(claimant.outcome, ErrorCode::refused, winner));
    }
    world.act([&](Board& board) {
      EXPECT_EQ(Roster(board, {"r", 1, 1}).wait_for_dispatcher(0, {}).value(), winner);
    });
    EXPECT_TRUE(world.finish(kClaimed));
  }
}

TEST(SimulatedRegistry, AcrossAPartitionBothMayWinAndAreThenNamed) {
  World world(1, 0);
  Node& west = world.add_client();
  Node& east = world.add_client();
  world.swarm.run_for(1s);
  for (std::size_t i = 0; i < kHolders; ++i) world.swarm[i].side = i % 2;
  east.side = 1;
  const Claimant first(world, west, "west:1", 1ms);
  const Claimant second(world, east, "east:1", 1ms);
  ASSERT_TRUE(world.finish({}));
  EXPECT_TRUE(succeeds(first.outcome));
  EXPECT_TRUE(succeeds(second.outcome));

  for (std::size_t i = 0; i < world.swarm.size(); ++i) world.swarm[i].side = 0;
  world.swarm.run_for(2min);
  world.act([](Board& board) {
    EXPECT_TRUE(fails(Roster(board, {"r", 1, 1}).wait_for_dispatcher(0, {}), ErrorCode::refused,
                      "both 'east:1' and 'west:1'"));
  });
  EXPECT_TRUE(world.finish({}));
}

TEST(SimulatedRegistry, ADispatcherComesBackOnANewPortOnceItsLeaseHasLapsed) {
  World world(2);
  std::optional<Claimant> old(std::in_place, world, world.add_client(), "host:10000", 1ms);
  ASSERT_TRUE(world.finish(kClaimed));
  world.swarm.run_for(5min);
  const Claimant early(world, world.add_client(), "host:10001", 1ms);
  ASSERT_TRUE(world.finish(kClaimed));
  EXPECT_TRUE(
      fails(early.outcome, ErrorCode::refused, "at 'host:10000', so it cannot be at 'host:10001'"));
  old.reset();
  world.swarm.run_for(RegistryOptions().ttl + 2s);
  const Claimant late(world, world.add_client(), "host:10001", 1ms);
  ASSERT_TRUE(world.finish(kClaimed));
  EXPECT_TRUE(succeeds(late.outcome));
}

TEST(SimulatedRegistry, AJobMeetsAndShutsDown) {
  const RegistryOptions options{"job", 2, 6};
  for (std::uint64_t seed = 0; seed < seeds(4); ++seed) {
    World world(seed);
    int served = 0;
    bool is_shutting_down = false;
    for (int id = 0; id < 2; ++id) {
      world.act([&, id](Board& board) {
        Roster roster(board, options);
        dawdle(board, 10s);
        EXPECT_TRUE(succeeds(roster.register_dispatcher(id, "host:" + std::to_string(id), {})));
        EXPECT_EQ(roster.wait_for_workers(id, {}).value(),
                  (std::vector<std::int64_t>{id, id + 2, id + 4}));
        ++served;
        while (id == 0 && served < 8) dawdle(board, 1s);
        is_shutting_down = is_shutting_down || id == 0;
        EXPECT_TRUE(succeeds(id == 0 ? roster.shut_down({}) : roster.wait_for_shutdown({})));
      });
    }
    for (int worker = 0; worker < 6; ++worker) {
      world.act([&, worker](Board& board) {
        Roster roster(board, options);
        dawdle(board, 10s);
        EXPECT_TRUE(succeeds(roster.register_worker(worker % 2, worker, {})));
        EXPECT_EQ(roster.wait_for_dispatcher(worker % 2, {}).value(),
                  "host:" + std::to_string(worker % 2));
        ++served;
        EXPECT_TRUE(succeeds(roster.wait_for_shutdown({})));
        EXPECT_TRUE(is_shutting_down);
      });
    }
    EXPECT_TRUE(world.finish(coordination::workers_key(options, 0)));
  }
}

}  // namespace
}  // namespace hivekad::sim
