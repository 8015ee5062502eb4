#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <hivekad/hivekad.hpp>

#include "support/results.hpp"

namespace hivekad::test {

using namespace std::chrono_literals;

/// Long enough for a loaded machine. Only a failing test waits this long.
inline constexpr Duration kPatience = 60s;
inline const WaitOptions kPatiently{.timeout = kPatience};

inline bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(5ms);
  }
  return true;
}

inline std::size_t thread_count() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
}

inline Node join(const Node& seed, NodeOptions options = {}) {
  options.initial_peers = seed.addresses();
  return Node::start(options).value();
}

inline Node client_of(const Node& seed) {
  return join(seed, {.listen = {}});
}

/// Real nodes on loopback, each on a thread of its own.
inline std::vector<Node> swarm_of(std::size_t size, const NodeOptions& options = {}) {
  std::vector<Node> nodes;
  nodes.push_back(Node::start(options).value());
  while (nodes.size() < size) nodes.push_back(join(nodes[0], options));
  return nodes;
}

inline Result<> outcome_of(const StoreResult& result) {
  return result ? Result<>() : *result.error;
}

inline testing::AssertionResult succeeds(const StoreResult& result) {
  return succeeds(outcome_of(result));
}

inline testing::AssertionResult fails(const StoreResult& result, ErrorCode code,
                                      std::string_view text = {}) {
  return fails(outcome_of(result), code, text);
}

}  // namespace hivekad::test
