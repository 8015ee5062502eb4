// Group::average in the simulator, with a fault at a random moment of the round.

#include <deque>

#include "averaging/tensors.hpp"
#include "coordination/group/member.hpp"
#include "coordination/world.hpp"

namespace hivekad::sim {
namespace {

using coordination::group::Member;

constexpr std::size_t kMembers = 4;
constexpr std::size_t kTensors = 12;
constexpr std::size_t kElements = 500;
/// A round then takes about this long.
constexpr double kBytesPerSecond = 100'000;
constexpr Duration kRoundLength = 700ms;

enum class Fault { crash, freeze, pause, cancel, leave, newcomer };

struct Process {
  std::shared_ptr<SimulatedTransport> transport;
  std::shared_ptr<Member> member;
  std::vector<Tensor> tensors;
  std::stop_source stop;
  bool has_joined = false;
  std::optional<Result<>> outcome;
};

Tensor original(std::size_t member, std::size_t index) {
  return test::noise(kElements, member * kTensors + index);
}

class Job {
 public:
  explicit Job(std::uint64_t seed) : world(seed, 0) {
    for (std::size_t i = 0; i < kMembers; ++i) add();
    EXPECT_TRUE(world.swarm.run_until(
        [&] { return std::ranges::all_of(processes, &Process::has_joined); }, 1min));
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() { world.kill_all(); }

  void add() {
    Node& node = world.add_client();
    node.setup.bytes_per_second = kBytesPerSecond;
    Process& process = processes.emplace_back(Process{world.transport_on(node)});
    process.member = std::make_shared<Member>(process.transport, GroupOptions{"g", kMembers, 8});
    for (std::size_t i = 0; i < kTensors; ++i) {
      process.tensors.push_back(original(processes.size() - 1, i));
    }
    service::when_done(process.member->join({}, {}),
                       [&process](const auto& joined) { process.has_joined = bool(joined); });
  }

  void begin_round() {
    for (Process& process : processes) {
      service::when_done(
          process.member->average(process.tensors, {}, {1h, process.stop.get_token()}),
          [&process](const Result<>& outcome) { process.outcome = outcome; });
    }
  }

  void inject(Fault fault, Process& victim) {
    if (fault == Fault::crash) victim.transport->kill();
    if (fault == Fault::freeze) victim.transport->pause(24h);
    if (fault == Fault::pause) victim.transport->pause(2s);
    if (fault == Fault::cancel) victim.stop.request_stop();
    if (fault == Fault::leave) service::when_done(victim.member->leave({}), {});
    if (fault == Fault::newcomer) add();
  }

  /// Checks the promise of Group::average, and returns how many members have succeeded.
  std::size_t check() {
    const Process* first = nullptr;
    std::size_t succeeded = 0;
    for (std::size_t member = 0; member < kMembers; ++member) {
      const Process& process = processes[member];
      const bool has_mean = process.outcome && *process.outcome;
      if (has_mean && first == nullptr) first = &process;
      succeeded += has_mean ? 1 : 0;
      for (std::size_t i = 0; i < kTensors; ++i) {
        const Tensor expected = has_mean ? first->tensors[i] : original(member, i);
        EXPECT_TRUE(process.tensors[i].bytes() == expected.bytes()) << member << ' ' << i;
      }
    }
    for (std::size_t i = 0; i < kTensors && first != nullptr; ++i) {
      const std::vector all{original(0, i), original(1, i), original(2, i), original(3, i)};
      EXPECT_TRUE(test::is_near(first->tensors[i], test::mean_of(all, {1, 1, 1, 1}), 1e-6));
    }
    return succeeded;
  }

  World world;
  std::deque<Process> processes;
};

/// How many runs ended with no success, with some, and with all.
std::array<int, 3> run_with(Fault fault) {
  std::array<int, 3> runs{};
  for (std::uint64_t seed = 0; seed < seeds(20); ++seed) {
    Job job(seed);
    job.begin_round();
    job.world.swarm.run_until([] { return false; }, kRoundLength * (seed % 20) / 20, 1ms);
    Process& victim = job.processes[job.world.swarm.below(kMembers)];
    job.inject(fault, victim);
    const bool is_gone = fault == Fault::crash || fault == Fault::freeze;
    const auto all_know = [&] {
      return std::all_of(
          job.processes.begin(), job.processes.begin() + kMembers,
          [&](const Process& it) { return it.outcome || (is_gone && &it == &victim); });
    };
    // The group's patience and half of it again, and far less than the call's timeout.
    EXPECT_TRUE(job.world.swarm.run_until(all_know, 15s));
    const std::size_t succeeded = job.check();
    ++runs[succeeded == 0 ? 0 : succeeded < kMembers ? 1 : 2];
  }
  return runs;
}

TEST(SimulatedAverage, GivesTheMeanOrChangesNothingWhenAMemberDropsOut) {
  for (const Fault fault : {Fault::crash, Fault::freeze, Fault::cancel}) {
    const auto [none, some, all] = run_with(fault);
    EXPECT_GT(none, 0) << int(fault);
    EXPECT_GT(some + all, 0) << int(fault);
  }
}

TEST(SimulatedAverage, ARoundThatAllHaveBegunOutlivesAPauseAndItsGeneration) {
  for (const Fault fault : {Fault::pause, Fault::leave, Fault::newcomer}) {
    const auto [none, some, all] = run_with(fault);
    EXPECT_EQ(none + some, 0) << int(fault);
  }
}

}  // namespace
}  // namespace hivekad::sim
