#include <future>

#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

using Values = Result<std::vector<Value>>;

std::future<Values> arrive(Node& node, const BarrierOptions& options,
                           Duration timeout = kPatience) {
  return std::async(std::launch::async, [&node, options, timeout] {
    return Barrier::create(node, options)->wait(options.rank, {timeout});
  });
}

TEST(Barriers, RefuseBadOptionsBeforeAnyWaiting) {
  Node node = Node::start().value();
  const auto refused = [&](const BarrierOptions& options, std::string_view text) {
    return fails(Barrier::create(node, options), ErrorCode::invalid_argument, text);
  };
  EXPECT_TRUE(refused({.size = 1}, "needs a name"));
  EXPECT_TRUE(refused({.name = "b"}, "size must be from 1"));
  EXPECT_TRUE(refused({.name = "b", .rank = 4, .size = 4}, "from 0 to 3, not 4"));
  EXPECT_TRUE(refused({.name = "b", .rank = -1, .size = 4}, "from 0 to 3, not -1"));
  EXPECT_TRUE(refused({.name = "b", .size = 1, .ttl = 0s}, "time to live"));
}

TEST(Barriers, CountRoundsAndGiveEveryRanksValue) {
  constexpr int kRanks = 32;
  auto nodes = swarm_of(6);
  std::vector<std::jthread> ranks;
  ranks.reserve(kRanks);
  for (int rank = 0; rank < kRanks; ++rank) {
    ranks.emplace_back([&, rank] {
      Barrier barrier = Barrier::create(nodes[rank % 6], {"job", "b", rank, kRanks, 7}).value();
      for (int round = 7; round < 12; ++round) {
        EXPECT_EQ(barrier.round(), round);
        const Values values = barrier.wait(Tuple{round, rank}, {kPatience});
        ASSERT_TRUE(succeeds(values));
        ASSERT_EQ(values->size(), kRanks);
        for (int other = 0; other < kRanks; ++other)
          EXPECT_EQ(values->at(other), Value(Tuple{round, other}));
      }
    });
  }
}

TEST(Barriers, GatherLaterRoundsInOneRecordAndOutliveRankZero) {
  constexpr int kRanks = 8;
  auto nodes = swarm_of(3);
  std::vector<std::optional<Barrier>> barriers;
  barriers.reserve(kRanks);
  for (int rank = 0; rank < kRanks; ++rank) {
    barriers.emplace_back(Barrier::create(nodes[rank % 3], {"job", "b", rank, kRanks}).value());
  }
  const auto pass_round = [&](bool is_last) {
    std::vector<std::jthread> ranks;
    ranks.reserve(kRanks);
    for (int rank = 0; rank < kRanks; ++rank) {
      ranks.emplace_back([&, rank] {
        EXPECT_EQ(barriers[rank]->wait(rank, {kPatience}).value().at(5), Value(5));
        if (is_last) barriers[rank].reset();
      });
    }
  };
  EXPECT_TRUE(eventually([&] {
    const std::uint64_t before = nodes[0].status().records;
    pass_round(false);
    return nodes[0].status().records == before + 1;
  }));
  pass_round(true);
}

TEST(Barriers, ATimeoutNamesTheMissingAndTheRoundCanBeEnteredAgain) {
  auto nodes = swarm_of(3);
  Barrier idle = Barrier::create(nodes[1], {"job", "b", 4, 6}).value();
  EXPECT_TRUE(fails(idle.wait({}, {0s}), ErrorCode::timed_out));
  Barrier barrier = Barrier::create(nodes[0], {"job", "b", 0, 6}).value();
  for (int time = 0; time < 2; ++time) {
    EXPECT_TRUE(
        fails(barrier.wait({}, {0s}), ErrorCode::timed_out,
              "barrier 'b', round 0: timed out after 0 s with 2 of 6 ranks; missing: 1-3, 5"));
    EXPECT_EQ(barrier.missing(), (std::vector<std::int64_t>{1, 2, 3, 5}));
  }
  std::vector<std::future<Values>> others;
  for (const int rank : {1, 2, 3, 5}) others.push_back(arrive(nodes[2], {"job", "b", rank, 6}));
  for (auto& other : others) EXPECT_TRUE(succeeds(other.get()));
  EXPECT_TRUE(succeeds(barrier.wait({}, {0s})));
  EXPECT_EQ(barrier.round(), 1);
  EXPECT_TRUE(barrier.missing().empty());
}

TEST(Barriers, ASingleTryOfTheLastRankPasses) {
  auto nodes = swarm_of(2);
  Barrier first = Barrier::create(nodes[0], {"job", "b", 0, 2}).value();
  Barrier last = Barrier::create(nodes[1], {"job", "b", 1, 2}).value();
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(fails(first.wait(round, {0s}), ErrorCode::timed_out));
    EXPECT_EQ(last.wait("last", {0s}).value(), (std::vector<Value>{round, "last"}));
    EXPECT_EQ(first.wait(round, {0s}).value(), (std::vector<Value>{round, "last"}));
  }
}

TEST(Barriers, AnArrivalStopsCountingWhenItsBarrierIsDestroyed) {
  auto nodes = swarm_of(2);
  EXPECT_TRUE(fails(arrive(nodes[1], {"job", "b", 1, 2}, 0s).get(), ErrorCode::timed_out));
  Barrier barrier = Barrier::create(nodes[0], {"job", "b", 0, 2}).value();
  EXPECT_TRUE(fails(barrier.wait(0, {300ms}), ErrorCode::timed_out));
  EXPECT_EQ(Barrier::create(nodes[1], {"job", "b", 1, 2})->wait("new", {kPatience}).value(),
            (std::vector<Value>{0, "new"}));
}

TEST(Barriers, MembersThatDisagreeAreTold) {
  auto nodes = swarm_of(2);
  auto small = arrive(nodes[0], {"job", "sizes", 0, 2});
  auto large = arrive(nodes[1], {"job", "sizes", 1, 4});
  auto one = arrive(nodes[0], {"job", "twins", 0, 2});
  auto other = arrive(nodes[1], {"job", "twins", 0, 2});
  EXPECT_TRUE(fails(small.get(), ErrorCode::refused, "rank 0 says 2, and rank 1 says 4"));
  EXPECT_TRUE(fails(large.get(), ErrorCode::refused, "rank 1 says 4, and rank 0 says 2"));
  EXPECT_TRUE(fails(one.get(), ErrorCode::refused, nodes[1].peer_id().to_string()));
  EXPECT_TRUE(fails(other.get(), ErrorCode::refused, "two live processes claim rank 0"));
}

TEST(Barriers, EndAtAStopATooLargeValueOrTheNodesEnd) {
  Node node = Node::start({.limits = {.max_value_bytes = 1000}}).value();
  Barrier barrier = Barrier::create(node, {"job", "b", 0, 3}).value();
  EXPECT_TRUE(fails(barrier.wait(std::string(2000, 'x')), ErrorCode::refused, "max_value_bytes"));

  std::stop_source stop;
  auto stopped = std::async(std::launch::async,
                            [&] { return barrier.wait({}, {kPatience, stop.get_token()}); });
  ASSERT_TRUE(eventually([&] { return node.status().records == 1; }));
  stop.request_stop();
  EXPECT_TRUE(fails(stopped.get(), ErrorCode::cancelled));

  auto ended = arrive(node, {"job", "b", 0, 3});
  node.stop();
  EXPECT_TRUE(fails(ended.get(), ErrorCode::cancelled, "the node has stopped"));
}

TEST(Barriers, AThousandWaitsTakeNoThreads) {
  constexpr int kRanks = 1000;
  auto nodes = swarm_of(3);
  const std::size_t threads = thread_count();
  std::vector<Barrier> barriers;
  std::atomic<int> released = 0;
  for (int rank = 0; rank < kRanks; ++rank) {
    const BarrierOptions options{"job", std::to_string(rank / 10), rank % 10, 11};
    barriers.push_back(Barrier::create(nodes[rank % 3], options).value());
    barriers.back().async_wait(rank, {kPatience}, [&, rank](const Values& values) {
      EXPECT_EQ(values.value().at(rank % 10), Value(rank));
      ++released;
    });
  }
  EXPECT_TRUE(eventually([&] { return nodes[0].status().records == kRanks; }));
  EXPECT_EQ(released, 0);
  EXPECT_EQ(thread_count(), threads);
  for (int group = 0; group < kRanks / 10; ++group) {
    EXPECT_TRUE(
        succeeds(Barrier::create(nodes[0], {"job", std::to_string(group), 10, 11})->wait()));
  }
  EXPECT_TRUE(eventually([&] { return released == kRanks; }));
}

TEST(Barriers, SurviveTheMoveOfTheirNodeAndEndTheirWaitWhenDestroyed) {
  std::vector<Node> nodes = swarm_of(1);
  std::optional<Barrier> barrier = Barrier::create(nodes[0], {"job", "b", 0, 2}).value();
  Registry registry = Registry::create(nodes[0], {"r", 1, 1}).value();
  nodes.reserve(100);
  EXPECT_TRUE(succeeds(registry.register_worker(0, 0)));
  std::promise<Values> ended;
  barrier->async_wait({}, {}, [&](Values values) { ended.set_value(std::move(values)); });
  EXPECT_TRUE(fails(barrier->wait(), ErrorCode::invalid_argument, "another call is waiting"));
  barrier.reset();
  EXPECT_TRUE(fails(ended.get_future().get(), ErrorCode::cancelled));
  nodes.clear();
  EXPECT_TRUE(fails(registry.wait_for_shutdown(), ErrorCode::cancelled, "the node has stopped"));
}

TEST(Barriers, ANodeWithoutItsSwarmDoesNotMeetAlone) {
  Node seed = Node::start().value();
  const auto addresses = seed.addresses();
  seed.stop();
  Node node = Node::start({.initial_peers = addresses, .wait_for_join = false}).value();
  EXPECT_TRUE(fails(arrive(node, {"job", "b", 0, 1}, 0s).get(), ErrorCode::timed_out,
                    "no peer could be reached"));
}

}  // namespace
}  // namespace hivekad::test
