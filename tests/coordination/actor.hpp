#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <semaphore>
#include <thread>

#include "coordination/board.hpp"
#include "sim/simulator.hpp"

namespace hivekad::sim {

/// Runs blocking coordination code on a simulated node. It has a thread, but only one of the actors
/// and the simulator runs at a time, so that all still follows from the seed.
class Actor final : private coordination::Board {
 public:
  using Script = std::function<void(coordination::Board&)>;

  /// The node must keep running for as long as the actor exists.
  Actor(Simulator& swarm, Node& node, Script script);
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  /// Ends the script wherever it is, as a kill would.
  ~Actor() override;

  bool is_done() const { return is_done_; }

 private:
  const PeerId& self() const override { return node_.peer; }
  std::size_t replicas() const override { return node_.dht().replicas(); }
  std::uint64_t random() override { return swarm_.random(); }
  coordination::Instant now() const override { return coordination::Instant(swarm_.elapsed()); }
  Result<> pause(const WaitOptions& length) override;
  std::vector<StoreResult> store(const std::vector<Write>& writes,
                                 const StoreManyOptions& options) override;
  Result<Tenure> keep_alive(const Id& key, const Value& value,
                            const LeaseOptions& options) override;
  GetResult get_latest(const Id& key, Duration timeout) override;
  Result<std::vector<Holder>> holders(const Id& key, Duration timeout) override;
  Feed watch(const Id& key, std::size_t min_subkeys) override;

  /// Makes the actor look at its condition again after that time.
  std::function<void(Duration)> waker();
  void block_until(const std::function<bool()>& condition);
  /// Waits for the first call of the callback that `start` is given.
  template <class T>
  T await(const std::function<void(std::function<void(T)>)>& start);
  StoreResult result_of(const dht::WriteOutcome& outcome) const;

  Simulator& swarm_;
  Node& node_;
  std::shared_ptr<Actor*> alive_ = std::make_shared<Actor*>(this);
  std::binary_semaphore actors_turn_{0};
  std::binary_semaphore simulators_turn_{0};
  bool is_done_ = false;
  bool is_killed_ = false;
  std::thread thread_;
};

}  // namespace hivekad::sim
