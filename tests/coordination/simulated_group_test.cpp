// Groups in the simulator: the rules hold through any faults, and the group forms again after them.

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <set>

#include "coordination/group/member.hpp"
#include "coordination/world.hpp"

namespace hivekad::sim {
namespace {

using Names = std::vector<std::int64_t>;

/// Members that join again whenever their generation ends, each with its number as its value.
class Crowd {
 public:
  struct Process {
    std::int64_t name = 0;
    Node* node = nullptr;
    std::shared_ptr<SimulatedTransport> transport;
    std::shared_ptr<coordination::group::Member> member;
    bool is_alive = true;
    Generation generation;
  };

  Crowd(std::uint64_t seed, GroupOptions options) : world(seed, 0), options_(std::move(options)) {}
  Crowd(const Crowd&) = delete;
  Crowd& operator=(const Crowd&) = delete;
  ~Crowd() { world.kill_all(); }

  Process& add(std::size_t side = 0) {
    Process& process =
        processes_.emplace_back(Process{std::ssize(processes_), &world.add_client()});
    process.node->side = side;
    process.transport = world.transport_on(*process.node);
    process.member = std::make_shared<coordination::group::Member>(process.transport, options_);
    static_cast<void>(take_part(process));
    return process;
  }

  /// A silent one is a lost machine, which does not even refuse connections.
  void kill(Process& process, bool is_silent) {
    process.is_alive = false;
    process.transport->kill();
    process.node->crash();
    if (is_silent) process.node->side = kNowhere;
  }

  void leave(Process& process) {
    process.is_alive = false;
    service::when_done(process.member->leave({}), {});
  }

  /// The holders are split too, so each side has a swarm of its own.
  void partition(const std::function<std::size_t(const Process&)>& side_of) {
    for (std::size_t i = 0; i < World::kHolders; ++i) world.swarm[i].side = i % 2;
    for (Process& process : processes_) {
      if (process.node->side != kNowhere) process.node->side = side_of(process);
    }
  }

  void heal() {
    for (std::size_t i = 0; i < world.swarm.size(); ++i) {
      if (world.swarm[i].side != kNowhere) world.swarm[i].side = 0;
      world.swarm[i].cannot_reach.clear();
    }
    world.swarm.conditions.loss = 0;
  }

  std::vector<Process*> alive() {
    std::vector<Process*> found;
    for (Process& process : processes_) {
      if (process.is_alive) found.push_back(&process);
    }
    return found;
  }

  Names running() {
    Names names;
    for (const Process* process : alive()) {
      if (process->transport->now() < process->member->running_until())
        names.push_back(process->name);
    }
    return names;
  }

  /// Waits until exactly these are in one generation.
  bool forms(const Names& names, Duration limit = 1min) {
    const auto has_formed = [&] {
      return running() == names && std::ranges::all_of(names, [&](auto name) {
               return processes_[name].generation.members.size() == names.size();
             });
    };
    return world.swarm.run_until(has_formed, limit, 20ms);
  }

  bool is_proposing() {
    return std::ranges::any_of(alive(), [](const Process* it) {
      return it->member->status().waiting_for == "the members to accept a proposal";
    });
  }

  std::string story() {
    std::string text;
    for (const Process* process : alive()) {
      const GroupStatus status = process->member->status();
      text += fmt::format("{}: generation {} ({}), waiting for {}\n", process->name,
                          process->generation.number, status.ended_because, status.waiting_for);
    }
    return text;
  }

  Process& operator[](std::size_t name) { return processes_[name]; }
  std::size_t generations() const { return lists_.size(); }

  World world;

 private:
  static constexpr std::size_t kNowhere = 9;

  Task<bool> take_part(Process& process) {
    const WaitOptions patiently{kForever};
    while (true) {
      auto joining = process.member->join(process.name, patiently);
      const Result<Generation> generation = co_await joining;
      if (!generation) co_return false;
      check(process, *generation);
      auto waiting = process.member->wait_for_end(patiently);
      EXPECT_NE((co_await waiting).value(), "");
      (co_await dawdle(*process.transport, 1s)).value();
    }
  }

  static Names names_in(const Generation& generation) {
    Names names;
    for (const auto& member : generation.members) names.push_back(member.value.as<std::int64_t>());
    return names;
  }

  void check(Process& process, const Generation& generation) {
    const Names names = names_in(generation);
    if (!lists_.contains(generation.id)) {
      before_latest_ = std::exchange(latest_, generation.id);
      // Under the size rule, replacements can form one that knows nothing of the one before.
      if (generation.number <= highest_ && 2 * options_.min_size > options_.max_size) latest_ = {};
      highest_ = std::max(highest_, generation.number);
    }
    EXPECT_EQ(lists_.emplace(generation.id, names).first->second, names);
    EXPECT_EQ(names.at(generation.rank), process.name);
    EXPECT_GE(std::ssize(names), options_.min_size);
    EXPECT_LE(std::ssize(names), options_.max_size);
    EXPECT_GT(generation.number, process.generation.number);
    if (generation.number == process.generation.number + 1 &&
        process.generation.id == before_latest_ && !options_.allow_minority) {
      Names survivors = names_in(process.generation);
      std::erase_if(survivors, [&](auto name) { return std::ranges::count(names, name) == 0; });
      EXPECT_EQ(Names(names.begin(), names.begin() + std::ssize(survivors)), survivors);
    }
    process.generation = generation;
    expect_one_running();
  }

  /// A lease that has lapsed is never renewed, so two can begin to overlap only as one starts.
  void expect_one_running() {
    if (options_.allow_minority) return;
    std::set<std::string> ids;
    for (const std::int64_t name : running()) ids.insert(processes_[name].generation.id);
    EXPECT_LE(ids.size(), 1) << story();
  }

  GroupOptions options_;
  std::deque<Process> processes_;
  std::map<std::string, Names> lists_;
  std::uint64_t highest_ = 0;
  std::string latest_;
  std::string before_latest_;
};

Names first(std::int64_t count) {
  Names names(count);
  std::iota(names.begin(), names.end(), 0);
  return names;
}

void start(Crowd& crowd, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    crowd.add();
    crowd.world.swarm.run_for(1ms * crowd.world.swarm.below(30));
  }
  ASSERT_TRUE(crowd.forms(first(count))) << crowd.story();
}

/// One fault, or one member more or less.
void strike(Crowd& crowd, const GroupOptions& options, bool may_crash) {
  Simulator& swarm = crowd.world.swarm;
  const auto alive = crowd.alive();
  Crowd::Process& victim = *alive[swarm.below(alive.size())];
  const auto has_met = [](const auto* it) { return it->generation.number != 0; };
  const bool may_go = std::ranges::count_if(alive, has_met) > 2;
  switch (swarm.below(9)) {
    case 0:
      if (may_go && may_crash) crowd.kill(victim, swarm.chance(0.5));
      break;
    case 1:
      if (may_go && may_crash) crowd.leave(victim);
      break;
    case 2:
      return victim.transport->pause(1ms * swarm.below(20'000));
    case 3:
    case 4:
      return crowd.partition([&](const auto& /*process*/) { return swarm.below(2); });
    case 5:
      victim.node->cannot_reach.insert(alive[swarm.below(alive.size())]->node->index);
      break;
    case 6:
      swarm.conditions.loss = 0.01 * static_cast<double>(swarm.below(30));
      break;
    case 7:
      return crowd.heal();
    default:
      // Those who have never met the others could form a group of their own if they were enough.
      while (std::ssize(crowd.alive()) < options.max_size &&
             std::ranges::count_if(crowd.alive(), std::not_fn(has_met)) + 1 < options.min_size) {
        crowd.add(swarm.below(2));
      }
  }
}

TEST(SimulatedGroup, KeepsItsRulesThroughAnyFaultsAndFormsAgainOnceHealed) {
  std::size_t generations = 0;
  std::size_t short_of_majority = 0;
  const std::uint64_t runs = seeds(24);
  for (std::uint64_t seed = 0; seed < runs; ++seed) {
    const GroupOptions options{"g", seed % 2 == 0 ? 2 : 4, 7};
    const bool may_crash = seed % 4 < 2;
    Crowd crowd(seed, options);
    Simulator& swarm = crowd.world.swarm;
    start(crowd, 4 + static_cast<std::int64_t>(swarm.below(3)));
    for (int fault = 0; fault < 20; ++fault) {
      strike(crowd, options, may_crash);
      // Often within a proposal's few round trips.
      if (swarm.run_until([&] { return crowd.is_proposing(); }, 1ms * swarm.below(15'000), 10ms)) {
        swarm.run_for(1ms * swarm.below(swarm.chance(0.7) ? 80 : 5000));
      }
    }
    crowd.heal();
    while (std::ssize(crowd.alive()) < options.min_size) crowd.add();
    Names all;
    for (const auto* process : crowd.alive()) all.push_back(process->name);
    if (!crowd.forms(all, 3min)) {
      // Those who crashed may have been most of the last generation.
      ASSERT_TRUE(may_crash && options.min_size == 2) << crowd.story();
      EXPECT_NE(crowd.story().find("most members of generation"), std::string::npos)
          << crowd.story();
      ++short_of_majority;
    }
    generations += crowd.generations();
    ASSERT_FALSE(HasFailure());
  }
  RecordProperty("generations", std::to_string(generations));
  RecordProperty("short_of_majority", std::to_string(short_of_majority));
  EXPECT_GT(generations, 3 * runs);
  EXPECT_LT(short_of_majority, runs / 8 + 1);
}

TEST(SimulatedGroup, GoesOnSoonAfterAnyMemberDiesAndTakesItsReplacementIn) {
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    Crowd crowd(seed, {"g", 1, 3});
    start(crowd, 3);
    for (std::int64_t victim = 0; victim < 3; ++victim) {
      crowd.kill(crowd[victim], seed % 2 == 0);
      ASSERT_TRUE(crowd.forms({victim + 1, victim + 2}, 12s)) << crowd.story();
      crowd.add();
      ASSERT_TRUE(crowd.forms({victim + 1, victim + 2, victim + 3}, 8s)) << crowd.story();
      EXPECT_EQ(crowd[victim + 3].generation.rank, 2);
    }
    const std::size_t so_far = crowd.generations();
    crowd.world.swarm.run_for(2min);
    EXPECT_EQ(crowd.generations(), so_far);
  }
}

TEST(SimulatedGroup, AMinorityWaitsAndSaysWhyUnlessItIsAllowed) {
  for (std::uint64_t seed = 0; seed < seeds(8); ++seed) {
    const bool is_allowed = seed % 2 == 0;
    Crowd crowd(seed, {.name = "g", .max_size = 5, .allow_minority = is_allowed});
    start(crowd, 5);
    crowd.partition([](const auto& process) { return process.name < 2 ? 0 : 1; });
    crowd.world.swarm.run_for(1min);
    EXPECT_EQ(crowd.running(), is_allowed ? first(5) : (Names{2, 3, 4})) << crowd.story();
    if (!is_allowed) {
      EXPECT_TRUE(crowd[0].member->status().waiting_for.starts_with(
          "most members of generation 1, with 2 of 5"))
          << crowd.story();
    }
    crowd.heal();
    EXPECT_TRUE(crowd.forms(first(5), 3min)) << crowd.story();
  }
}

TEST(SimulatedGroup, AMemberThatMissedTheStartOfAGenerationIsStillBoundByIt) {
  int missed_starts = 0;
  for (std::uint64_t seed = 0; seed < std::max<std::uint64_t>(seeds(0), 16); ++seed) {
    Crowd crowd(seed, {"g", 1, 5});
    Simulator& swarm = crowd.world.swarm;
    start(crowd, 5);
    crowd.partition([](const auto& process) { return process.name < 3 ? 0 : 1; });
    swarm.run_for(5s);
    ASSERT_TRUE(swarm.run_until([&] { return crowd.is_proposing(); }, 1min, 1ms)) << crowd.story();
    for (const int name : {0, 1}) crowd[name].node->cannot_reach.insert(crowd[2].node->index);
    swarm.run_for(1s);
    if (crowd[0].generation.number == 2 && crowd[2].generation.number == 1) ++missed_starts;
    // The first two are most of the new generation, and the other three most of the old.
    crowd[2].node->side = 1;
    swarm.run_for(1min);
  }
  EXPECT_GT(missed_starts, 0);
}

TEST(SimulatedGroup, ThoseWhoLeaveAreNeitherAwaitedNorNeededForAMajority) {
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    Crowd crowd(seed, {"g", 1, 6});
    start(crowd, 6);
    for (const int name : {5, 4, 3, 2}) crowd.leave(crowd[name]);
    ASSERT_TRUE(crowd.forms({0, 1}, 4s)) << crowd.story();
    crowd.leave(crowd[1]);
    ASSERT_TRUE(crowd.forms({0}, 4s)) << crowd.story();
  }
}

TEST(SimulatedGroup, AMemberOfAnEarlierRunThatThawsIsTakenInAsANewcomer) {
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    Crowd crowd(seed, {"g", 1, 4});
    start(crowd, 1);
    crowd.add();
    ASSERT_TRUE(crowd.forms({0, 1})) << crowd.story();
    crowd[0].transport->pause(1min);
    crowd.kill(crowd[1], false);
    crowd.world.swarm.run_for(10s);
    crowd.add();
    crowd.add();
    ASSERT_TRUE(crowd.forms({2, 3})) << crowd.story();
    ASSERT_TRUE(crowd.forms({0, 2, 3}, 2min)) << crowd.story();
    EXPECT_EQ(crowd[0].generation.rank, 2);
  }
}

TEST(SimulatedGroup, OneThatHasLostItsMajorityGoesOnOnceAllAreRestartedInTurn) {
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    Crowd crowd(seed, {"g", 1, 2});
    start(crowd, 2);
    crowd.kill(crowd[1], false);
    crowd.world.swarm.run_for(10s);
    crowd.add();
    crowd.world.swarm.run_for(30s);
    EXPECT_EQ(crowd.running(), Names());
    seed % 2 == 0 ? crowd.leave(crowd[0]) : crowd.kill(crowd[0], false);
    crowd.add();
    EXPECT_TRUE(crowd.forms({2, 3})) << crowd.story();
  }
}

TEST(SimulatedGroup, SparesWaitWithoutDisturbingAFullGroup) {
  for (std::uint64_t seed = 0; seed < seeds(6); ++seed) {
    Crowd crowd(seed, {"g", 2, 2});
    start(crowd, 2);
    for (int spare = 0; spare < 2; ++spare) {
      crowd.add();
      crowd.world.swarm.run_for(20s);
    }
    EXPECT_EQ(crowd.generations(), 1);
    EXPECT_EQ(crowd[3].member->status().waiting_for, "a place, since the group is full");
    crowd.kill(crowd[0], false);
    crowd.world.swarm.run_for(12s);
    EXPECT_EQ(crowd.running().size(), 2) << crowd.story();
    EXPECT_EQ(crowd[1].generation.rank, 0) << crowd.story();
  }
}

}  // namespace
}  // namespace hivekad::sim
