#include <future>

#include <fmt/format.h>

#include "node/swarm.hpp"

namespace hivekad::test {
namespace {

std::future<Result<Generation>> joining(Group& group, const Value& value = {}) {
  return std::async(std::launch::async, [&group, value] { return group.join(value, kPatiently); });
}

std::vector<Group> groups_on(std::vector<Node>& nodes, const GroupOptions& options) {
  std::vector<Group> groups;
  groups.reserve(nodes.size());
  for (Node& node : nodes) groups.push_back(Group::create(node, options).value());
  return groups;
}

/// Each brings its index.
std::vector<Generation> form(std::vector<Group>& groups) {
  std::vector<std::future<Result<Generation>>> joins;
  joins.reserve(groups.size());
  for (Group& group : groups) joins.push_back(joining(group, joins.size()));
  std::vector<Generation> generations;
  generations.reserve(groups.size());
  for (auto& join : joins) generations.push_back(join.get().value());
  return generations;
}

TEST(Groups, RefuseBadOptionsAndValues) {
  Node node = Node::start().value();
  const auto refused = [&](const GroupOptions& options, std::string_view text) {
    return fails(Group::create(node, options), ErrorCode::invalid_argument, text);
  };
  EXPECT_TRUE(refused({.max_size = 1}, "needs a name"));
  EXPECT_TRUE(refused({"g"}, "greatest size must be from 1"));
  EXPECT_TRUE(refused({"g", 3, 2}, "least size must be from 1 to the greatest size, 2, not 3"));
  EXPECT_TRUE(refused({"g", 1, 2, 0}, "slots must be from 1"));
  EXPECT_TRUE(refused({.name = "g", .max_size = 1, .patience = 0s}, "patience"));
  EXPECT_TRUE(refused({.name = "g", .max_size = 1, .gather = -1s}, "gather"));
  Group group = Group::create(node, {"g", 1, 1}).value();
  EXPECT_TRUE(fails(group.join(std::string(20'000, 'x')), ErrorCode::invalid_argument, "16384"));
  EXPECT_TRUE(fails(group.host_of(0), ErrorCode::invalid_argument, "no rank 0"));
  Node deaf = Node::start({.initial_peers = node.addresses(), .listen = {}}).value();
  EXPECT_TRUE(fails(Group::create(deaf, {"g", 1, 1}), ErrorCode::invalid_argument, "listen"));
}

TEST(Groups, AllSeeOneListAndKeepTheirOrder) {
  auto nodes = swarm_of(4);
  auto groups = groups_on(nodes, {"g", 4, 4});
  const auto before = form(groups);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    EXPECT_EQ(before[i].id, before[0].id);
    EXPECT_EQ(before[i].number, 1);
    EXPECT_EQ(before[0].members.at(before[i].rank).value, Value(i));
    EXPECT_EQ(before[0].members.at(before[i].rank).peer, nodes[i].peer_id());
    EXPECT_TRUE(groups[i].status().is_running);
    EXPECT_EQ(groups[i].host_of(0).value(), "127.0.0.1");
  }
  EXPECT_TRUE(fails(groups[0].wait_for_end({0s}), ErrorCode::timed_out, "still running"));

  EXPECT_TRUE(fails(groups[1].join(1, {0s}), ErrorCode::timed_out));
  EXPECT_EQ(groups[0].wait_for_end(kPatiently).value(),
            fmt::format("rank {} asked for the next generation", before[1].rank));
  EXPECT_FALSE(groups[0].status().is_running);
  const auto after = form(groups);
  for (std::size_t i = 0; i < groups.size(); ++i) {
    EXPECT_NE(after[i].id, before[i].id);
    EXPECT_EQ(after[i].number, 2);
    EXPECT_EQ(after[i].rank, before[i].rank);
  }
}

TEST(Groups, AMemberWhoseNodeStopsIsMissedAtOnce) {
  for (const std::size_t victim : {0, 1}) {
    auto nodes = swarm_of(2);
    auto groups = groups_on(nodes, {.name = "g", .min_size = 2, .max_size = 2, .patience = 16s});
    const auto generations = form(groups);
    nodes[victim].stop();
    EXPECT_EQ(groups[1 - victim].wait_for_end(kPatiently).value(),
              fmt::format("rank {} is gone", generations[victim].rank));
    EXPECT_TRUE(fails(groups[victim].join(), ErrorCode::cancelled, "the node has stopped"));
  }
}

TEST(Groups, ATimeoutSaysWhatIsMissingAndTheMemberStillCounts) {
  auto nodes = swarm_of(2);
  Group big =
      Group::create(nodes[0], {.name = "g", .min_size = 3, .max_size = 3, .slots = 2}).value();
  EXPECT_TRUE(eventually([&] {
    return fails(big.join({}, {0s}), ErrorCode::timed_out,
                 "group 'g': timed out after 0 s waiting for more members, with 2 of at least 3");
  }));
  Group small = Group::create(nodes[1], {"g", 3, 3}).value();
  const Generation generation = small.join({}, kPatiently).value();
  EXPECT_EQ(generation.members.at(1 - generation.rank).slots, 2);
  EXPECT_EQ(big.join({}, kPatiently).value().id, generation.id);
}

TEST(Groups, ANewcomerWithOtherOptionsIsRefusedAndDisturbsNobody) {
  auto nodes = swarm_of(2);
  Group first = Group::create(nodes[0], {.name = "g", .max_size = 2, .gather = 0s}).value();
  ASSERT_TRUE(succeeds(first.join({}, kPatiently)));
  EXPECT_TRUE(fails(Group::create(nodes[1], {"g", 1, 3})->join({}, kPatiently), ErrorCode::refused,
                    "the others have a size of 1 to 2"));
  EXPECT_TRUE(first.status().is_running);
}

TEST(Groups, DestroyingOneLeavesIt) {
  auto nodes = swarm_of(2);
  auto groups = groups_on(nodes, {"g", 1, 2});
  const auto generations = form(groups);
  groups.pop_back();
  EXPECT_EQ(groups[0].wait_for_end(kPatiently).value(),
            fmt::format("rank {} left", generations[1].rank));
  EXPECT_EQ(groups[0].join({}, kPatiently).value().members.size(), 1);
  EXPECT_TRUE(succeeds(groups[0].leave()));
  EXPECT_TRUE(fails(groups[0].join(), ErrorCode::closed, "has left"));
}

TEST(Groups, ADissolutionReachesSparesAndSparesTheNextRun) {
  auto nodes = swarm_of(2);
  for (const std::size_t dissolver : {0, 1}) {
    auto groups = groups_on(nodes, {"g", 2, 2});
    EXPECT_EQ(form(groups)[0].number, 1);
    Group spare = Group::create(nodes[0], {"g", 2, 2}).value();
    auto waiting = joining(spare);
    ASSERT_TRUE(eventually([&] { return spare.status().waiting_for.starts_with("a place"); }));
    EXPECT_TRUE(succeeds(groups[dissolver].dissolve("done")));
    EXPECT_TRUE(fails(waiting.get(), ErrorCode::closed, "dissolved"));
    EXPECT_EQ(groups[1 - dissolver].status().dissolution, Value("done"));
  }
}

}  // namespace
}  // namespace hivekad::test
