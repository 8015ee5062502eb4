#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <source_location>
#include <stdexcept>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include <hivekad/time.hpp>

// For benchmarks of calls over sockets. A call that goes wrong ends the run.

namespace hivekad::bench {

using Clock = std::chrono::steady_clock;

inline constexpr int kInFlight = 64;

inline void require(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  throw std::runtime_error(std::string(where.file_name()) + ":" + std::to_string(where.line()) +
                           ": a call failed, or its result was wrong");
}

/// Reports the median and the 99th percentile in microseconds.
inline void report(benchmark::State& state, std::vector<Duration> times) {
  std::ranges::sort(times);
  state.counters["median_us"] = 1e6 * to_seconds(times[times.size() / 2]);
  state.counters["p99_us"] = 1e6 * to_seconds(times[times.size() * 99 / 100]);
}

/// Bounds the calls that are under way.
class Window {
 public:
  explicit Window(int size) : size_(size) {}

  /// Waits for room, and gives the function that a call ends with.
  auto enter() {
    std::unique_lock lock(mutex_);
    left_.wait(lock, [&] { return open_ < size_; });
    ++open_;
    return [this](bool is_good) {
      const std::lock_guard inner(mutex_);
      are_all_good_ = are_all_good_ && is_good;
      --open_;
      left_.notify_one();
    };
  }

  /// Waits for all, and says whether all went well.
  bool drain() {
    std::unique_lock lock(mutex_);
    left_.wait(lock, [&] { return open_ == 0; });
    return are_all_good_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable left_;
  int size_;
  int open_ = 0;
  bool are_all_good_ = true;
};

void one_by_one(benchmark::State& state, const auto& call) {
  std::vector<Duration> times;
  for ([[maybe_unused]] auto _ : state) {
    const auto start = Clock::now();
    require(call(static_cast<int>(times.size())));
    times.push_back(Clock::now() - start);
  }
  report(state, std::move(times));
}

/// Keeps kInFlight calls under way. Each reports whether it went well.
void many_at_once(benchmark::State& state, const auto& begin_call) {
  Window window(kInFlight);
  std::vector<Duration> times(state.max_iterations);
  int number = 0;
  for ([[maybe_unused]] auto _ : state) {
    const auto leave = window.enter();
    begin_call(number, [leave, &time = times[number], start = Clock::now()](bool is_good) {
      time = Clock::now() - start;
      leave(is_good);
    });
    if (++number == state.max_iterations) require(window.drain());
  }
  state.SetItemsProcessed(state.iterations());
  report(state, std::move(times));
}

/// A pointer to what Apply() configures, whose class has moved between the library's releases.
using Registered = decltype(benchmark::RegisterBenchmark("", +[](benchmark::State&) {}));

inline void in_real_time(Registered benchmark) {
  benchmark->UseRealTime()->MeasureProcessCPUTime()->Unit(benchmark::kMicrosecond);
}

}  // namespace hivekad::bench
