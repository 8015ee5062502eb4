#pragma once

#include <algorithm>
#include <cstdlib>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <gtest/gtest.h>

#include "coordination/simulated_transport.hpp"
#include "support/results.hpp"

namespace hivekad::sim {

using service::Transport;

/// HIVEKAD_SEEDS asks for a long run.
inline std::uint64_t seeds(std::uint64_t usual) {
  const char* wanted = std::getenv("HIVEKAD_SEEDS");
  return wanted == nullptr ? usual : std::stoull(wanted);
}

inline Task<Result<>> dawdle(Transport& transport, Duration longest) {
  return transport.sleep({Duration(transport.random() % longest.count())});
}

/// Holders that come and go, on a network that loses messages, and services on clients of theirs.
class World {
 public:
  static constexpr std::size_t kHolders = 16;
  /// A coroutine. The test fails if it does.
  using Script = std::function<Task<Result<>>(Transport&)>;

  explicit World(std::uint64_t seed, double loss = 0.03)
      : swarm(seed, {.jitter = 20ms}), trace_(__FILE__, __LINE__, seed), loss_(loss) {
    swarm.grow(kHolders);
  }
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() { kill_all(); }

  Node& add_client(double bytes_per_second = 0) {
    // Enough seeds that some outlive its joining.
    std::vector<std::size_t> seeds(5);
    std::ranges::generate(seeds, [&] { return any_holder().index; });
    const double clock_offset = static_cast<double>(swarm.below(2000)) / 1000 - 1;
    return swarm.add({.seeds = seeds,
                      .client_only = true,
                      .clock_offset = clock_offset,
                      .bytes_per_second = bytes_per_second});
  }

  std::shared_ptr<SimulatedTransport> transport_on(Node& node) {
    return transports_.emplace_back(std::make_shared<SimulatedTransport>(swarm, node, directory_));
  }

  void act(Transport& transport, Script script) {
    ++running_;
    service::when_done(scripts_.emplace_back(std::move(script))(transport),
                       [this](const Result<>& outcome) {
                         EXPECT_TRUE(test::succeeds(outcome));
                         --running_;
                       });
  }
  /// On a client of its own.
  void act(Script script) { act(*transport_on(add_client()), std::move(script)); }

  void kill_all() {
    for (const auto& transport : transports_) transport->kill();
    running_ = 0;
  }

  /// Runs until all scripts are done, and meanwhile replaces a holder of the key every few seconds.
  bool finish(const std::optional<Id>& key, Duration limit = 20min) {
    swarm.conditions.loss = loss_;
    const auto is_done = [&] { return running_ == 0; };
    for (const Duration end = swarm.elapsed() + limit; swarm.elapsed() < end;) {
      if (swarm.run_until(is_done, 1ms * swarm.below(8000))) return true;
      if (!key) continue;
      Node& doomed = *swarm.nearest(*key, 3)[swarm.below(3)];
      swarm.chance(0.5) ? doomed.crash() : doomed.freeze();
      swarm.add({.seeds = {any_holder().index, any_holder().index}});
      if (swarm.run_until(is_done, 4s)) return true;
    }
    return false;
  }

  Simulator swarm;

 private:
  Node& any_holder() { return *swarm.nearest(swarm.random_id(), 1)[0]; }

  testing::ScopedTrace trace_;
  double loss_;
  SimulatedTransport::Directory directory_;
  std::list<std::shared_ptr<SimulatedTransport>> transports_;
  std::list<Script> scripts_;
  std::size_t running_ = 0;
};

}  // namespace hivekad::sim
