// Times every feature from C++, each beside a floor. All nodes are in this process.

#include <algorithm>
#include <iostream>
#include <random>
#include <vector>

#include "features.hpp"

namespace hivekad::bench {

std::string new_name() {
  static int count = 0;
  return "name-" + std::to_string(count++);
}

std::string random_bytes(std::size_t size) {
  std::minstd_rand random(size);
  std::string bytes(size, '\0');
  std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
  return bytes;
}

bool store_small(Node& node) {
  return static_cast<bool>(node.store(new_name(), Bytes(std::string(100, 'x'))));
}

}  // namespace hivekad::bench

int main() try {
  using namespace hivekad;
  constexpr std::size_t kNodes = 8;
  bench::time_codecs();
  std::vector<Node> nodes;
  nodes.push_back(Node::start().value());
  while (nodes.size() < kNodes) {
    nodes.push_back(Node::start({.initial_peers = nodes[0].addresses()}).value());
  }
  for (const auto time : {bench::time_records, bench::time_calls, bench::time_events,
                          bench::time_coordination, bench::time_models}) {
    time(nodes[0], nodes[1]);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
