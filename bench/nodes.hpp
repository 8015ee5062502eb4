#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <hivekad/hivekad.hpp>

#include "../tests/support/temp_dir.hpp"
#include "swarm_work.hpp"
#include "timing.hpp"

namespace hivekad::bench {

/// Our own swarm, with default settings.
class Nodes final : public Swarm {
 public:
  enum class Place { memory, disk };

  explicit Nodes(int count, Place place = Place::memory) {
    for (int number = 0; number < count; ++number) {
      NodeOptions options;
      if (number > 0) options.initial_peers = nodes_.front().addresses();
      if (place == Place::disk) options.data_dir = folder_ / std::to_string(number);
      nodes_.push_back(Node::start(options).value());
    }
  }

  /// All at once, or each would hand its records on to the next.
  ~Nodes() override {
    for (Node& node : nodes_) node.async_stop([] {});
  }

  /// Connects each node to all before it, as opendht_bench has to. Otherwise the timed calls
  /// include the handshakes of the nodes that meet for the first time.
  void introduce_all() {
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      Inspector inspector(nodes_[node]);
      for (std::size_t other = 0; other < node; ++other) {
        require(inspector.identify(nodes_[other].addresses().front()) &&
                inspector.ping(nodes_[other].peer_id()));
      }
    }
  }

  Node& operator[](int node) { return nodes_.at(node); }

  void begin_store(int node, int key, Done done) override {
    nodes_[node].async_store(key, Bytes(value_of(key)), {},
                             [done](const StoreResult& stored) { done(is_good(stored)); });
  }

  void begin_read(int node, int key, Done done) override {
    nodes_[node].async_get(key, {.latest = true},
                           [done, key](const GetResult& found) { done(is_good(found, key)); });
  }

  bool store(int node, int key) override {
    return is_good(nodes_[node].store(key, Bytes(value_of(key))));
  }

  bool read(int node, int key) override {
    return is_good(nodes_[node].get(key, {.latest = true}), key);
  }

  bool store_batch(int node, int first) override {
    std::vector<Write> writes;
    for (int key = first; key < first + kBatch; ++key)
      writes.push_back({key, Bytes(value_of(key))});
    return std::ranges::all_of(nodes_[node].store_many(writes),
                               [](const StoreResult& stored) { return is_good(stored); });
  }

  bool read_batch(int node, int first) override {
    std::vector<Key> keys;
    for (int key = first; key < first + kBatch; ++key) keys.emplace_back(key);
    return std::ranges::all_of(nodes_[node].get_many(keys, {.latest = true}),
                               [&](const GetResult& found) { return is_good(found, first++); });
  }

 private:
  static bool is_good(const StoreResult& stored) { return stored && stored.replicas >= kReplicas; }
  static bool is_good(const GetResult& found, int key) {
    return found && found->value == Value(Bytes(value_of(key)));
  }

  test::TempDir folder_;
  std::vector<Node> nodes_;
};

}  // namespace hivekad::bench
