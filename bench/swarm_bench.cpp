// Real nodes on loopback with default settings, each on a thread of its own. Values are 100 bytes,
// a read comes from another node than its write, and a wrong one ends the run.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <random>
#include <semaphore>
#include <stdexcept>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include <hivekad/hivekad.hpp>

namespace hivekad {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kNodes = 16;
constexpr int kKeysToRead = 4096;
constexpr int kInFlight = 64;
constexpr int kBatch = 64;

Value value_of(int key) {
  std::string bytes = std::to_string(key);
  bytes.resize(100);
  return Bytes(std::move(bytes));
}

void require(bool holds) {
  if (!holds) throw std::runtime_error("a store failed, or a read was wrong");
}

bool is_good(const StoreResult& stored) {
  return stored && stored.replicas >= NodeOptions().replicas;
}

bool is_good(const GetResult& found, int key) {
  return found && found->value == value_of(key);
}

class Swarm {
 public:
  explicit Swarm(int keys = 0) {
    nodes_.push_back(Node::start().value());
    while (nodes_.size() < kNodes) {
      nodes_.push_back(Node::start({.initial_peers = nodes_[0].addresses()}).value());
    }
    for (int key = 0; key < keys; ++key) require(is_good(writer_of(key).store(key, value_of(key))));
  }

  Node& writer_of(int key) { return nodes_[key % kNodes]; }
  Node& reader_of(int key) { return nodes_[(key + 1 + random_() % (kNodes - 1)) % kNodes]; }

 private:
  std::vector<Node> nodes_;
  std::minstd_rand random_;
};

/// Makes one call at a time, and reports their median and 99th percentile in microseconds.
void one_by_one(benchmark::State& state, const auto& call) {
  std::vector<double> times;
  for ([[maybe_unused]] auto _ : state) {
    const auto start = Clock::now();
    require(call(static_cast<int>(times.size())));
    times.push_back(1e6 * to_seconds(Clock::now() - start));
  }
  std::ranges::sort(times);
  state.counters["median_us"] = times[times.size() / 2];
  state.counters["p99_us"] = times[times.size() * 99 / 100];
}

/// Keeps kInFlight calls under way. Each reports whether it went well.
void many_at_once(benchmark::State& state, const auto& start_call) {
  std::counting_semaphore<> room(kInFlight);
  std::atomic<bool> all_good = true;
  int number = 0;
  for ([[maybe_unused]] auto _ : state) {
    room.acquire();
    start_call(number++, [&](bool good) {
      if (!good) all_good = false;
      room.release();
    });
  }
  for (int i = 0; i < kInFlight; ++i) room.acquire();
  require(all_good);
  state.SetItemsProcessed(state.iterations());
}

void Store(benchmark::State& state) {
  Swarm swarm;
  one_by_one(state,
             [&](int key) { return is_good(swarm.writer_of(key).store(key, value_of(key))); });
}

void ReadLatest(benchmark::State& state) {
  Swarm swarm(kKeysToRead);
  one_by_one(state, [&](int number) {
    const int key = number % kKeysToRead;
    return is_good(swarm.reader_of(key).get(key, {.latest = true}), key);
  });
}

void Store64InFlight(benchmark::State& state) {
  Swarm swarm;
  many_at_once(state, [&](int key, auto done) {
    swarm.writer_of(key).async_store(key, value_of(key), {},
                                     [done](const StoreResult& stored) { done(is_good(stored)); });
  });
}

void ReadLatest64InFlight(benchmark::State& state) {
  Swarm swarm(kKeysToRead);
  many_at_once(state, [&](int number, auto done) {
    const int key = number % kKeysToRead;
    swarm.reader_of(key).async_get(
        key, {.latest = true}, [done, key](const GetResult& found) { done(is_good(found, key)); });
  });
}

void StoreAndReadInBatchesOf64(benchmark::State& state) {
  Swarm swarm;
  int first = 0;
  for ([[maybe_unused]] auto _ : state) {
    std::vector<Write> writes;
    std::vector<Key> keys;
    for (int key = first; key < first + kBatch; ++key) {
      writes.push_back({key, value_of(key)});
      keys.push_back(writes.back().key);
    }
    for (const StoreResult& stored : swarm.writer_of(0).store_many(writes))
      require(is_good(stored));
    for (const GetResult& found : swarm.reader_of(0).get_many(keys, {.latest = true})) {
      require(is_good(found, first++));
    }
  }
  state.SetItemsProcessed(first);
}

void configure(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseRealTime()->MeasureProcessCPUTime()->Unit(benchmark::kMicrosecond);
}

BENCHMARK(Store)->Apply(configure)->Iterations(10'000);
BENCHMARK(ReadLatest)->Apply(configure)->Iterations(10'000);
BENCHMARK(Store64InFlight)->Apply(configure)->Iterations(40'000);
BENCHMARK(ReadLatest64InFlight)->Apply(configure)->Iterations(40'000);
BENCHMARK(StoreAndReadInBatchesOf64)->Apply(configure)->Iterations(256);

}  // namespace
}  // namespace hivekad
