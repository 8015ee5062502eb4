// How far a node and a swarm go. Memory is the process's, so run one benchmark at a time.

#include <fstream>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <hivekad/storage.hpp>

#include "nodes.hpp"
#include "server_process.hpp"
#include "timing.hpp"

namespace hivekad::bench {
namespace {

/// Such as VmRSS, in MiB.
double memory(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != field + ":";) {
  }
  double kib = 0;
  require(static_cast<bool>(status >> kib));
  return kib / 1024;
}

double open_descriptors() {
  return static_cast<double>(
      std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd")));
}

double seconds_of(const auto& work) {
  const auto start = Clock::now();
  work();
  return to_seconds(Clock::now() - start);
}

void ManyNodes(benchmark::State& state) {
  constexpr int kKeys = 16'384;
  const int count = static_cast<int>(state.range(0));
  std::optional<Nodes> nodes;
  auto& counters = state.counters;
  for ([[maybe_unused]] auto _ : state) {
    counters["join_s"] = seconds_of([&] { nodes.emplace(count); });
    counters["store_s"] = seconds_of([&] {
      for (int key = 0; key < kKeys; key += kBatch) require(nodes->store_batch(count / 3, key));
    });
    counters["read_s"] = seconds_of([&] {
      for (int key = 0; key < kKeys; key += kBatch) require(nodes->read_batch(count / 2, key));
    });
  }
  counters["descriptors"] = open_descriptors();
  counters["peak_mib"] = memory("VmHWM");
}
BENCHMARK(ManyNodes)->Arg(256)->Arg(1024)->Apply(in_real_time)->Iterations(1);

void fill_store(const std::filesystem::path& folder, int records) {
  const auto store = open_disk_store(folder).value();
  const UnixTime now = unix_now();
  std::vector<Record> batch(1000);
  for (int key = 0; key < records;) {
    for (Record& record : batch) {
      record = {.key = Id::of(key),
                .value = Value(Bytes(value_of(key))).to_msgpack(),
                .expiration = now + 86'400 + key};
      ++key;
    }
    for (const Receipt& receipt : store->put(batch, now)) {
      require(receipt.verdict == Verdict::stored);
    }
  }
}

/// Starts a node on a store that another process has filled, and then reads enough to fill its
/// cache.
void ManyRecords(benchmark::State& state) {
  const int records = static_cast<int>(state.range(0));
  const test::TempDir folder;
  require(ServerProcess([&](ServerProcess::Parent parent) {
            fill_store(folder / "records", records);
            parent.tell("full");
          }).address == "full");
  const double before = memory("VmRSS");
  std::optional<Node> node;
  state.counters["start_s"] =
      seconds_of([&] { node = Node::start({.data_dir = folder.path()}).value(); });
  std::minstd_rand random;
  one_by_one(state, [&](int /*number*/) {
    const int key = static_cast<int>(random() % records);
    const GetResult found = node->get(key);
    return found && found->value == Value(Bytes(value_of(key)));
  });
  state.counters["grown_mib"] = memory("VmHWM") - before;
}
BENCHMARK(ManyRecords)->Arg(10'000'000)->Apply(in_real_time)->Iterations(100'000);

// Each of these runs at a size, and at ten times that.

void Keys(benchmark::State& state) {
  Nodes nodes(16);
  for ([[maybe_unused]] auto _ : state) {
    for (int key = 0; key < state.range(0); key += kBatch) require(nodes.store_batch(0, key));
    for (int key = 0; key < state.range(0); key += kBatch) require(nodes.read_batch(1, key));
  }
}
BENCHMARK(Keys)->Arg(12'800)->Arg(128'000)->Apply(in_real_time)->Iterations(1);

void Subkeys(benchmark::State& state) {
  Nodes nodes(16);
  for ([[maybe_unused]] auto _ : state) {
    for (int first = 0; first < state.range(0); first += kBatch) {
      std::vector<Write> writes;
      for (int subkey = first; subkey < first + kBatch; ++subkey) {
        writes.push_back({.key = "one", .value = Bytes(value_of(subkey)), .subkey = subkey});
      }
      for (const StoreResult& stored : nodes[0].store_many(writes)) require(!stored.error);
    }
    require(std::ssize(nodes[1].get("one", {.latest = true}).value().items) == state.range(0));
  }
}
BENCHMARK(Subkeys)->Arg(12'800)->Arg(128'000)->Apply(in_real_time)->Iterations(1);

/// They begin to watch one key, and then each gets ten changes.
void Watchers(benchmark::State& state) {
  Nodes nodes(16);
  std::vector<Watch> watches;
  for ([[maybe_unused]] auto _ : state) {
    for (int number = 0; number < state.range(0); ++number) {
      watches.push_back(nodes[1 + number % 15].watch("one"));
    }
    for (Watch& watch : watches) require(watch.next().value().empty());
    for (int change = 0; change < 10; ++change) {
      require(!nodes[0].store("one", change).error);
      for (Watch& watch : watches) require(watch.next().value().back().item.value == Value(change));
    }
  }
}
BENCHMARK(Watchers)->Arg(1'000)->Arg(10'000)->Apply(in_real_time)->Iterations(1);

}  // namespace
}  // namespace hivekad::bench
