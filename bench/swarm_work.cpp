#include "swarm_work.hpp"

#include <random>

#include "timing.hpp"

namespace hivekad::bench {
namespace {

constexpr int kKeysInBatches = 16'384;

/// Begins that many calls, and says whether all went well.
bool all_of(int count, const auto& begin) {
  Window window(count);
  for (int number = 0; number < count; ++number) begin(number, window.enter());
  return window.drain();
}

class Work {
 public:
  Work(Swarm& swarm, int keys, benchmark::State& state)
      : swarm_(swarm), state_(state), keys_(keys), nodes_(static_cast<int>(state.range(0))) {}

  void store() {
    one_by_one(state_, [&](int key) { return swarm_.store(writer_of(key), key); });
  }

  void read() {
    fill();
    one_by_one(state_, [&](int number) {
      const int key = number % keys_;
      return swarm_.read(reader_of(key), key);
    });
  }

  void store_in_flight() {
    many_at_once(state_,
                 [&](int key, auto done) { swarm_.begin_store(writer_of(key), key, done); });
  }

  void read_in_flight() {
    fill();
    many_at_once(state_, [&](int number, auto done) {
      const int key = number % keys_;
      swarm_.begin_read(reader_of(key), key, done);
    });
  }

  void store_batches() {
    one_by_one(state_, [&](int batch) { return swarm_.store_batch(0, batch * kBatch); });
  }

  void read_batches() {
    for (int key = 0; key < kKeysInBatches; key += kBatch) require(swarm_.store_batch(0, key));
    one_by_one(state_, [&](int batch) { return swarm_.read_batch(1, batch * kBatch); });
  }

 private:
  void fill() {
    Window window(kInFlight);
    for (int key = 0; key < keys_; ++key) {
      swarm_.begin_store(writer_of(key), key, window.enter());
    }
    require(window.drain());
  }

  /// At random, but the same for each key.
  int writer_of(int key) const { return static_cast<int>((key * 2654435761U >> 16) % nodes_); }
  int reader_of(int key) {
    return static_cast<int>((writer_of(key) + 1 + random_() % (nodes_ - 1)) % nodes_);
  }

  Swarm& swarm_;
  benchmark::State& state_;
  int keys_;
  int nodes_;
  std::minstd_rand random_;
};

}  // namespace

std::string value_of(int key) {
  std::string bytes = std::to_string(key);
  bytes.resize(100);
  return bytes;
}

bool Swarm::store(int node, int key) {
  return all_of(1, [&](int /*number*/, const Done& done) { begin_store(node, key, done); });
}

bool Swarm::read(int node, int key) {
  return all_of(1, [&](int /*number*/, const Done& done) { begin_read(node, key, done); });
}

bool Swarm::store_batch(int node, int first) {
  return all_of(kBatch, [&](int i, const Done& done) { begin_store(node, first + i, done); });
}

bool Swarm::read_batch(int node, int first) {
  return all_of(kBatch, [&](int i, const Done& done) { begin_read(node, first + i, done); });
}

bool add_swarm_work(const std::string& name, int keys,
                    const std::function<std::unique_ptr<Swarm>(int nodes)>& make_swarm) {
  const auto add = [&](const std::string& work, void (Work::*run)(), int iterations) {
    const auto on_a_new_swarm = [make_swarm, keys, run](benchmark::State& state) {
      const auto swarm = make_swarm(static_cast<int>(state.range(0)));
      (Work(*swarm, keys, state).*run)();
    };
    benchmark::RegisterBenchmark((work + "/" + name).c_str(), on_a_new_swarm)
        ->ArgName("nodes")
        ->Arg(16)
        ->Arg(64)
        ->Apply(in_real_time)
        ->Iterations(iterations);
  };
  add("Store", &Work::store, keys);
  add("Read", &Work::read, keys);
  add("StoreInFlight", &Work::store_in_flight, 4 * keys);
  add("ReadInFlight", &Work::read_in_flight, 4 * keys);
  add("StoreBatch", &Work::store_batches, kKeysInBatches / kBatch);
  add("ReadBatch", &Work::read_batches, kKeysInBatches / kBatch);
  return true;
}

}  // namespace hivekad::bench
