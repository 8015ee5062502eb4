#include <memory>
#include <vector>

#include "nodes.hpp"
#include "timing.hpp"

namespace hivekad::bench {
namespace {

const bool kIsInMemory =
    add_swarm_work("memory", 4096, [](int count) { return std::make_unique<Nodes>(count); });
const bool kIsOnDisk = add_swarm_work(
    "disk", 4096, [](int count) { return std::make_unique<Nodes>(count, Nodes::Place::disk); });
const bool kIsIntroduced = add_swarm_work("introduced", 4096, [](int count) {
  auto nodes = std::make_unique<Nodes>(count);
  nodes->introduce_all();
  return nodes;
});

/// From the start of a store until it has ended and a watcher on another node has the change.
void ChangeReachesWatcher(benchmark::State& state) {
  constexpr int kNodes = 16;
  constexpr int kWatched = 256;
  Nodes nodes(kNodes);
  std::vector<Watch> watches;
  for (int key = 0; key < kWatched; ++key) {
    require(watches.emplace_back(nodes[(key + 1) % kNodes].watch(key)).next()->empty());
  }
  one_by_one(state, [&](int number) {
    const int key = number % kWatched;
    const Value value = Bytes(value_of(number));
    return nodes[key % kNodes].store(key, value) && watches[key].next()->back().item.value == value;
  });
}
BENCHMARK(ChangeReachesWatcher)->Apply(in_real_time)->Iterations(4096);

}  // namespace
}  // namespace hivekad::bench
