// Registries in the simulator, under loss and churn, and the deadlines of all waits.

#include <algorithm>
#include <list>

#include "coordination/barrier/participant.hpp"
#include "coordination/registry/member.hpp"
#include "coordination/world.hpp"

namespace hivekad::sim {
namespace {

using coordination::Member;
using coordination::Participant;
using test::fails;
using test::succeeds;

const WaitOptions kUsualWait;

TEST(SimulatedWaits, KeepTheirDeadlinesAndStopAtOnceWhenNoHolderAnswers) {
  using Wait = std::function<Task<Result<>>(Participant&, Member&, WaitOptions)>;
  const auto ignoring_value = [](auto task) -> Task<Result<>> {
    const auto outcome = co_await task;
    if (!outcome) co_return outcome.error();
    co_return Result<>();
  };
  const std::vector<Wait> waits = {
      [&](auto& barrier, auto&, const auto& wait) { return ignoring_value(barrier.wait(1, wait)); },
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
      Participant barrier(*transport, {"", "b", 0, 2});
      std::stop_source stop;
      if (is_stopped) world.swarm.after(300ms, [&] { stop.request_stop(); });
      std::optional<Result<>> outcome;
      service::when_done(wait(barrier, member, {is_stopped ? 1min : 300ms, stop.get_token()}),
                         [&](const Result<>& end) { outcome = end; });
      world.swarm.run_for(301ms);
      ASSERT_TRUE(outcome);
      EXPECT_TRUE(fails(outcome.value(), is_stopped ? ErrorCode::cancelled : ErrorCode::timed_out));
    }
  }
}

/// Claims dispatcher 0, and stays to keep its lease.
struct Claimant {
  Claimant(World& world, Node& node, std::string wanted, Duration spread, std::string run = {})
      : address(std::move(wanted)),
        transport(world.transport_on(node)),
        member(*transport, {"r", 1, 1}, std::move(run)) {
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
Result<std::string> dispatcher_in(World& world, const std::optional<Id>& key,
                                  const std::string& run = {}) {
  Result<std::string> address = call_cancelled();
  world.act([&](Transport& transport) -> Task<Result<>> {
    Member member(transport, {"r", 1, 1}, run);
    address = co_await member.wait_for_dispatcher(0, kUsualWait);
    co_return Result<>();
  });
  EXPECT_TRUE(world.finish(key));
  return address;
}

const Id kClaimed = coordination::dispatcher_key({{"r"}}, 0);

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

TEST(SimulatedRegistry, ALaunchersNextRunIgnoresTheDispatcherOfItsKilledOne) {
  for (std::uint64_t seed = 0; seed < seeds(4); ++seed) {
    World world(seed, 0);
    Node& host = world.add_client();
    std::optional<Claimant> old(std::in_place, world, host, "old:1", 1ms, "a-1");
    ASSERT_TRUE(world.finish({}));
    old.reset();
    const Claimant next(world, host, "new:1", 3s, "a-2");
    EXPECT_EQ(dispatcher_in(world, {}, "a-2").value(), "new:1");
    EXPECT_TRUE(succeeds(next.outcome));
    // A member on another host sees both, and takes the one that was renewed last.
    EXPECT_EQ(dispatcher_in(world, {}, "b-7").value(), "new:1");
    const Claimant rival(world, world.add_client(), "rival:1", 1ms, "a-2");
    ASSERT_TRUE(world.finish({}));
    EXPECT_TRUE(fails(rival.outcome, ErrorCode::refused, "new:1"));
  }
}

TEST(SimulatedRegistry, AShutdownClosesLateMembersOfItsOwnRunOnly) {
  World world(1, 0);
  world.act([](Transport& transport) -> Task<Result<>> {
    Member member(transport, {"r", 1, 1}, "a-1");
    co_return co_await member.shut_down(kUsualWait);
  });
  ASSERT_TRUE(world.finish({}));
  const Claimant late(world, world.add_client(), "late:1", 1ms, "a-1");
  const Claimant next(world, world.add_client(), "next:1", 1ms, "a-2");
  ASSERT_TRUE(world.finish({}));
  EXPECT_TRUE(fails(late.outcome, ErrorCode::closed));
  EXPECT_TRUE(succeeds(next.outcome));
}

TEST(SimulatedRegistry, AMemberFindsARunThatBeganAfterAShutdownOverADayAgo) {
  World world(1, 0);
  const auto transport = world.transport_on(world.add_client());
  const RegistryOptions options{"r", 1, 1, 1h};
  Member ended(*transport, options);
  Member dispatcher(*transport, options);
  world.act(*transport, [&](Transport&) -> Task<Result<>> {
    (co_await ended.shut_down(kUsualWait)).value();
    (co_await dispatcher.start(kUsualWait)).value();
    auto registering = dispatcher.register_dispatcher(0, "host:1", {});
    co_return co_await registering;
  });
  ASSERT_TRUE(world.finish({}));
  world.swarm.run_for(26h);
  EXPECT_EQ(dispatcher_in(world, {}).value(), "host:1");
}

void meet_and_shut_down(World& world, const std::string& host) {
  const RegistryOptions options{"job", 2, 6};
  int served = 0;
  bool is_shutting_down = false;
  for (int id = 0; id < 2; ++id) {
    world.act([&, id](Transport& transport) -> Task<Result<>> {
      Member member(transport, options);
      (co_await dawdle(transport, 10s)).value();
      auto registering = member.register_dispatcher(id, host + std::to_string(id), {});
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
      EXPECT_EQ(address.value(), host + std::to_string(worker % 2));
      ++served;
      Result<> ended = co_await member.wait_for_shutdown(kUsualWait);
      EXPECT_TRUE(is_shutting_down);
      co_return ended;
    });
  }
  EXPECT_TRUE(world.finish(coordination::shutdown_key(options)));
}

TEST(SimulatedRegistry, OneRunAfterAnotherMeetsAndShutsDown) {
  for (std::uint64_t seed = 0; seed < seeds(4); ++seed) {
    World world(seed);
    for (const std::string host : {"first:", "second:", "third:"}) meet_and_shut_down(world, host);
  }
}

}  // namespace
}  // namespace hivekad::sim
