// Two workers find each other by the schema of their model.

#include <chrono>
#include <iostream>

#include <hivekad/hivekad.hpp>

using namespace std::chrono_literals;

int main() try {
  // The first node starts a swarm on loopback. Any other needs the address of one member.
  auto first = hivekad::Node::start().value();
  auto second = hivekad::Node::start({.initial_peers = first.addresses()}).value();

  // Each worker writes its own subkey under the shared key, so neither overwrites the other.
  const auto key = hivekad::schema_hash({{.shape = {768, 768}, .dtype = hivekad::DType::float32}});
  for (auto [node, name] : {std::pair(&first, "worker-1"), std::pair(&second, "worker-2")}) {
    const auto stored =
        node->store(key, hivekad::Tuple{"step", 120}, {.ttl = 5min, .subkey = name});
    if (!stored) throw hivekad::Exception(*stored.error);
  }

  const auto found = second.get(key, {.latest = true});
  if (!found) throw hivekad::Exception(found.error());
  for (const hivekad::Item& item : found->items) {
    std::cout << item.subkey << " is at " << item.value << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
