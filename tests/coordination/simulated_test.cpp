// Barriers and registries in the simulator, under loss and churn.

#include <algorithm>
#include <list>
#include <map>

#include "coordination/barrier_round.hpp"
#include "coordination/registry/member.hpp"
#include "coordination/world.hpp"

namespace hivekad::sim {
namespace {

using coordination::Member;
using test::fails;
using test::succeeds;
using Values = Result<std::vector<Value>>;

const WaitOptions kUsualWait;

Task<Values> meet(Transport& transport, BarrierOptions options, Duration timeout = 5min) {
  std::vector<std::int64_t> missing;
  auto entering =
      coordination::enter_round(transport, options, options.rank * 10, {timeout}, missing);
  co_return co_await entering;
}

/// A rank on a client of its own, which expects its wait to end that way.
void expect_at_barrier(World& world, const BarrierOptions& options, Duration timeout,
                       const std::optional<Error>& expected) {
  world.act([=](Transport& transport) -> Task<Result<>> {
    auto meeting = meet(transport, options, timeout);
    const Values values = co_await meeting;
    EXPECT_TRUE(expected ? fails(values, expected->code, expected->message) : succeeds(values));
    co_return Result<>();
  });
}

TEST(SimulatedBarrier, NobodyLeavesBeforeAllHaveEntered) {
  constexpr int kRanks = 6;
  constexpr std::uint64_t kRounds = 6;
  const std::vector<Value> all{0, 10, 20, 30, 40, 50};
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    World world(seed);
    std::map<std::uint64_t, int> entered;
    for (int rank = 0; rank < kRanks; ++rank) {
      world.act([&, rank](Transport& transport) -> Task<Result<>> {
        for (std::uint64_t round = 0; round < kRounds; ++round) {
          (co_await dawdle(transport, 5s)).value();
          ++entered[round];
          auto meeting = meet(transport, {"job", "step", rank, kRanks, round});
          const Values values = co_await meeting;
          EXPECT_EQ(values.value(), all);
          EXPECT_EQ(entered[round], int{kRanks});
        }
        co_return Result<>();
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
      expect_at_barrier(world, {"job", "b", 0, 3, 0, 1h - life * 1min}, 20s,
                        Error{ErrorCode::timed_out, "with 1 of 3 ranks; missing: 1-2"});
      ASSERT_TRUE(world.finish(key));
    }
    world.kill_all();
    for (const int rank : {1, 2}) expect_at_barrier(world, {"job", "b", rank, 3}, 5min, {});
    expect_at_barrier(world, {"next job", "b", 2, 3}, 20s,
                      Error{ErrorCode::timed_out, "missing: 0-1"});
    EXPECT_TRUE(world.finish(key));
  }
}

TEST(SimulatedBarrier, DisputesAreToldToBothSides) {
  for (std::uint64_t seed = 0; seed < seeds(20); ++seed) {
    World world(seed);
    for (const int i : {0, 1}) {
      expect_at_barrier(world, {"job", "sizes", i, 3 + i}, 5min,
                        Error{ErrorCode::refused, "disagree on the size"});
      expect_at_barrier(world, {"job", "twins", 1, 3}, 5min,
                        Error{ErrorCode::refused, "two live processes claim rank 1"});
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
      world.act(*world.transport_on(*clients[rank]), [=](Transport& transport) -> Task<Result<>> {
        (co_await dawdle(transport, 300ms)).value();
        auto meeting = meet(transport, {"job", "b", rank, size});
        const Values values = co_await meeting;
        EXPECT_EQ(values->size(), size);
        co_return Result<>();
      });
    }
    EXPECT_TRUE(world.finish({}));
    const Traffic& after = world.swarm.traffic;
    return static_cast<double>(after.requests + after.notifications - before.requests -
                               before.notifications) /
           size;
  };
  const double among_few = messages_for_each(16);
  const double among_many = messages_for_each(256);
  RecordProperty("messages_for_each_of_16", std::to_string(among_few));
  RecordProperty("messages_for_each_of_256", std::to_string(among_many));
  EXPECT_LT(among_many, 20);
  EXPECT_LT(among_many, 1.2 * among_few);
}

TEST(SimulatedWaits, KeepTheirDeadlinesAndStopAtOnceWhenNoHolderAnswers) {
  using Wait = std::function<Task<Result<>>(Transport&, Member&, WaitOptions)>;
  const auto ignoring_value = [](auto task) -> Task<Result<>> {
    const auto outcome = co_await task;
    if (!outcome) co_return outcome.error();
    co_return Result<>();
  };
  std::vector<std::int64_t> missing;
  const std::vector<Wait> waits = {
      [&](auto& transport, auto&, const auto& wait) {
        return ignoring_value(
            coordination::enter_round(transport, {"", "b", 0, 2}, 1, wait, missing));
      },
      [](auto&, auto& member, const auto& wait) {
        return member.register_dispatcher(0, "a", wait);
      },
      [](auto&, auto& member, const auto& wait) { return member.register_worker(0, 0, wait); },
      [&](auto&, auto& member, const auto& wait) {
        return ignoring_value(member.wait_for_workers(0, wait));
      },
      [](auto&, auto& member, const auto& wait) { return member.shut_down(wait); }};
  for (const Wait& wait : waits) {
    for (const bool is_stopped : {false, true}) {
      World world(1, 0);
      const auto transport = world.transport_on(world.add_client());
      world.swarm.run_for(2s);
      for (std::size_t i = 0; i < World::kHolders; ++i) world.swarm[i].freeze();
      Member member(*transport, {"r", 1, 1});
      std::stop_source stop;
      if (is_stopped) world.swarm.after(300ms, [&] { stop.request_stop(); });
      std::optional<Result<>> outcome;
      service::when_done(wait(*transport, member, {is_stopped ? 1min : 300ms, stop.get_token()}),
                         [&](const Result<>& end) { outcome = end; });
      world.swarm.run_for(301ms);
      ASSERT_TRUE(outcome);
      EXPECT_TRUE(fails(outcome.value(), is_stopped ? ErrorCode::cancelled : ErrorCode::timed_out));
    }
  }
}

/// Claims dispatcher 0, and stays to keep its lease.
struct Claimant {
  Claimant(World& world, Node& node, std::string wanted, Duration spread)
      : address(std::move(wanted)),
        transport(world.transport_on(node)),
        member(*transport, {"r", 1, 1}) {
    world.act(*transport, [this, spread](Transport& self) -> Task<Result<>> {
      (co_await dawdle(self, spread)).value();
      auto claiming = member.register_dispatcher(0, address, {2min});
      outcome = co_await claiming;
      co_return Result<>();
    });
  }

  std::string address;
  std::shared_ptr<SimulatedTransport> transport;
  Member member;
  Result<> outcome;
};

/// What a new member is told about dispatcher 0.
Result<std::string> dispatcher_in(World& world, const std::optional<Id>& key) {
  Result<std::string> address = call_cancelled();
  world.act([&](Transport& transport) -> Task<Result<>> {
    Member member(transport, {"r", 1, 1});
    address = co_await member.wait_for_dispatcher(0, kUsualWait);
    co_return Result<>();
  });
  EXPECT_TRUE(world.finish(key));
  return address;
}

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
    EXPECT_EQ(dispatcher_in(world, kClaimed).value(), winner);
  }
}

TEST(SimulatedRegistry, AcrossAPartitionBothMayWinAndAreThenNamed) {
  World world(1, 0);
  Node& west = world.add_client();
  Node& east = world.add_client();
  world.swarm.run_for(1s);
  for (std::size_t i = 0; i < World::kHolders; ++i) world.swarm[i].side = i % 2;
  east.side = 1;
  const Claimant first(world, west, "west:1", 1ms);
  const Claimant second(world, east, "east:1", 1ms);
  ASSERT_TRUE(world.finish({}));
  EXPECT_TRUE(succeeds(first.outcome));
  EXPECT_TRUE(succeeds(second.outcome));

  for (std::size_t i = 0; i < world.swarm.size(); ++i) world.swarm[i].side = 0;
  world.swarm.run_for(2min);
  EXPECT_TRUE(fails(dispatcher_in(world, {}), ErrorCode::refused, "both 'east:1' and 'west:1'"));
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
      world.act([&, id](Transport& transport) -> Task<Result<>> {
        Member member(transport, options);
        (co_await dawdle(transport, 10s)).value();
        auto registering = member.register_dispatcher(id, "host:" + std::to_string(id), {});
        (co_await registering).value();
        const auto workers = co_await member.wait_for_workers(id, kUsualWait);
        EXPECT_EQ(workers.value(), (std::vector<std::int64_t>{id, id + 2, id + 4}));
        ++served;
        while (id == 0 && served < 8) (co_await dawdle(transport, 1s)).value();
        is_shutting_down = is_shutting_down || id == 0;
        auto ending = id == 0 ? member.shut_down({}) : member.wait_for_shutdown({});
        co_return co_await ending;
      });
    }
    for (int worker = 0; worker < 6; ++worker) {
      world.act([&, worker](Transport& transport) -> Task<Result<>> {
        Member member(transport, options);
        (co_await dawdle(transport, 10s)).value();
        (co_await member.register_worker(worker % 2, worker, kUsualWait)).value();
        const auto address = co_await member.wait_for_dispatcher(worker % 2, kUsualWait);
        EXPECT_EQ(address.value(), "host:" + std::to_string(worker % 2));
        ++served;
        Result<> ended = co_await member.wait_for_shutdown(kUsualWait);
        EXPECT_TRUE(is_shutting_down);
        co_return ended;
      });
    }
    EXPECT_TRUE(world.finish(coordination::workers_key(options, 0)));
  }
}

}  // namespace
}  // namespace hivekad::sim
