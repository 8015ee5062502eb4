// The simulations that are too long for the tests, and a way to replay one that failed.

#include <algorithm>
#include <cstdio>
#include <exception>
#include <numeric>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "sim/chaos.hpp"
#include "sim/checks.hpp"

namespace hivekad::sim {
namespace {

constexpr const char* kUsage = R"(usage: simulate chaos FIRST_SEED COUNT
       simulate turnover NODES MINUTES SEED
)";

bool chaos(std::uint64_t first, std::uint64_t count) {
  std::size_t failures = 0;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    const std::string failure = run_chaos(seed);
    if (!failure.empty()) fmt::print("{}\n", failure);
    failures += failure.empty() ? 0 : 1;
  }
  fmt::print("chaos: {} of {} seeds failed\n", failures, count);
  return failures == 0;
}

/// Every node is replaced by a new one with an empty store, in random order and at a steady pace,
/// while others write and read. Nobody writes a record twice, so only repair keeps it alive.
class Turnover {
 public:
  Turnover(std::size_t nodes, std::uint64_t seed)
      : swarm_(seed, {.latency = 10ms, .jitter = 40ms, .loss = 0.001, .encode = false}) {
    swarm_.add();
    while (swarm_.size() < nodes) {
      add_node();
      swarm_.run_for(5ms + 2s / swarm_.size());
    }
    swarm_.run_for(10s);
    for (std::size_t batch = 0; batch < nodes / 5; ++batch) {
      write(10);
      swarm_.run_for(2ms);
    }
    swarm_.run_for(10s);
  }

  bool run(Duration span) {
    std::vector<std::size_t> order(swarm_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, swarm_.random);
    for (std::size_t replaced = 0; const std::size_t index : order) {
      if (replaced++ % 1000 == 999) {
        fmt::print(stderr, "{} replaced; {} of {} reads failed\n", replaced, failed_reads_, reads_);
      }
      const std::uint64_t end = swarm_.below(3);
      end == 0 ? swarm_[index].crash() : end == 1 ? swarm_[index].freeze() : swarm_[index].stop();
      add_node();
      write(1);
      for (int i = 0; i < 10; ++i) {
        read();
        swarm_.run_for(span / (10 * order.size()));
      }
    }
    swarm_.run_for(1min);

    std::size_t lost = 0;
    for (std::size_t first = 0; first < records_.size(); first += 500) {
      const auto batch =
          std::span(records_).subspan(first, std::min<std::size_t>(500, records_.size() - first));
      lost += batch.size() - count_readable(swarm_, swarm_.any_running(), batch);
    }
    fmt::print(
        "turnover: {} nodes replaced in {:.0f} min; {} of {} acknowledged records lost; "
        "{} of {} reads failed; {} requests\n",
        order.size(), to_seconds(span) / 60, lost, records_.size(), failed_reads_, reads_,
        swarm_.traffic.requests);
    return lost == 0 && !records_.empty() && 1000 * failed_reads_ <= reads_;
  }

 private:
  void add_node() {
    swarm_.add({.seeds = {swarm_.any_running().index, swarm_.any_running().index}});
  }

  void write(std::size_t count) {
    std::vector<Record> records(count);
    std::ranges::generate(records, [&] { return swarm_.random_record(); });
    swarm_.any_running().dht().write(records, 30s, [this, records](const auto& outcomes) {
      for (std::size_t i = 0; i < records.size(); ++i) {
        if (!outcomes[i].error && !outcomes[i].local_only) records_.push_back(records[i]);
      }
    });
  }

  /// A read whose own node ends first is not counted.
  void read() {
    const Record record = records_[swarm_.below(records_.size())];
    swarm_.any_running().dht().read({record.key}, {}, 10s, [this, record](const auto& outcomes) {
      if (outcomes[0].error && outcomes[0].error->code == ErrorCode::cancelled) return;
      ++reads_;
      if (outcomes[0].records != std::vector{record}) ++failed_reads_;
    });
  }

  Simulator swarm_;
  std::vector<Record> records_;
  std::size_t reads_ = 0;
  std::size_t failed_reads_ = 0;
};

int run(const std::vector<std::string>& words) {
  const auto number = [&](std::size_t index) { return std::stoull(words.at(index)); };
  if (words.size() == 3 && words[0] == "chaos") return chaos(number(1), number(2)) ? 0 : 1;
  if (words.size() == 4 && words[0] == "turnover" && number(1) >= 20) {
    return Turnover(number(1), number(3)).run(1min * number(2)) ? 0 : 1;
  }
  std::fputs(kUsage, stderr);
  return 2;
}

}  // namespace
}  // namespace hivekad::sim

int main(int argc, char** argv) try {
  return hivekad::sim::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "simulate: %s\n", error.what());
  return 2;
}
