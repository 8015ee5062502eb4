#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <semaphore>
#include <stdexcept>
#include <vector>

#include <benchmark/benchmark.h>

#include <hivekad/time.hpp>

// For benchmarks of calls over sockets. A call that goes wrong ends the run.

namespace hivekad::bench {

using Clock = std::chrono::steady_clock;

inline constexpr int kInFlight = 64;

inline void require(bool holds) {
  if (!holds) throw std::runtime_error("a call failed, or its result was wrong");
}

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

inline void in_real_time(benchmark::internal::Benchmark* benchmark) {
  benchmark->UseRealTime()->MeasureProcessCPUTime()->Unit(benchmark::kMicrosecond);
}

}  // namespace hivekad::bench
