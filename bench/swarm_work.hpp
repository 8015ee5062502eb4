#pragma once

#include <functional>
#include <memory>
#include <string>

// The work that swarm_bench, opendht_bench and swarm_floor_bench all do. Values are 100 bytes, a
// read comes from another node than its write, and a wrong one ends the run.

namespace hivekad::bench {

inline constexpr int kReplicas = 5;
inline constexpr int kBatch = 64;

std::string value_of(int key);

/// Nodes on loopback, each with a thread of its own. Nodes and keys are numbers.
class Swarm {
 public:
  using Done = std::function<void(bool is_good)>;

  virtual ~Swarm() = default;

  virtual void begin_store(int node, int key, Done done) = 0;
  /// Of the latest value.
  virtual void begin_read(int node, int key, Done done) = 0;

  virtual bool store(int node, int key);
  virtual bool read(int node, int key);

  /// Of kBatch keys from `first` on. By default, as many single calls at once.
  virtual bool store_batch(int node, int first);
  virtual bool read_batch(int node, int first);
};

/// Registers the benchmarks WORK/NAME/nodes:N, which make a call for each of `keys`, or four when
/// many are in flight. It returns true, so that a constant can call it.
bool add_swarm_work(const std::string& name, int keys,
                    const std::function<std::unique_ptr<Swarm>(int nodes)>& make_swarm);

}  // namespace hivekad::bench
