// Real nodes on loopback with default settings, each on a thread of its own. Values are 100 bytes,
// a read comes from another node than its write, and a wrong one ends the run.

#include <random>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include <hivekad/hivekad.hpp>

#include "timing.hpp"

namespace hivekad::bench {
namespace {

constexpr int kNodes = 16;
constexpr int kKeysToRead = 4096;
constexpr int kBatch = 64;

Value value_of(int key) {
  std::string bytes = std::to_string(key);
  bytes.resize(100);
  return Bytes(std::move(bytes));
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

/// From the start of a store until it has ended and a watcher on another node has the change.
void ChangeReachesWatcher(benchmark::State& state) {
  constexpr int kWatched = 256;
  Swarm swarm;
  std::vector<Watch> watches;
  for (int key = 0; key < kWatched; ++key) {
    require(watches.emplace_back(swarm.reader_of(key).watch(key)).next()->empty());
  }
  one_by_one(state, [&](int number) {
    const int key = number % kWatched;
    return is_good(swarm.writer_of(key).store(key, value_of(number))) &&
           watches[key].next()->back().item.value == value_of(number);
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

BENCHMARK(Store)->Apply(in_real_time)->Iterations(10'000);
BENCHMARK(ReadLatest)->Apply(in_real_time)->Iterations(10'000);
BENCHMARK(ChangeReachesWatcher)->Apply(in_real_time)->Iterations(10'000);
BENCHMARK(Store64InFlight)->Apply(in_real_time)->Iterations(40'000);
BENCHMARK(ReadLatest64InFlight)->Apply(in_real_time)->Iterations(40'000);
BENCHMARK(StoreAndReadInBatchesOf64)->Apply(in_real_time)->Iterations(256);

}  // namespace
}  // namespace hivekad::bench
