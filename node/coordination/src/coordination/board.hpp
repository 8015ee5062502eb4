#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include <hivekad/node.hpp>

namespace hivekad::coordination {

using Instant = std::chrono::steady_clock::time_point;

/// What barriers and registries need of a Node and of time, so that they run in the simulator too.
/// The calls are the Node's, except that an answer from a node that has lost its swarm is no
/// answer.
class Board {
 public:
  /// Watch::next of a watch that lasts as long as the function does.
  using Feed = std::function<Watch::Changes(const WaitOptions&)>;
  /// Keeps its record alive while it exists. The record then lingers, so that a member which
  /// registers and exits is still seen by one that looks a moment later.
  using Tenure = std::shared_ptr<void>;

  virtual ~Board() = default;

  virtual const PeerId& self() const = 0;
  virtual std::size_t replicas() const = 0;
  virtual std::uint64_t random() = 0;
  virtual Instant now() const = 0;
  /// Fails only if it is stopped.
  virtual Result<> pause(const WaitOptions& length) = 0;

  virtual std::vector<StoreResult> store(const std::vector<Write>& writes,
                                         const StoreManyOptions& options) = 0;
  virtual Result<Tenure> keep_alive(const Id& key, const Value& value,
                                    const LeaseOptions& options) = 0;
  /// Nothing at all is an empty Found.
  virtual GetResult get_latest(const Id& key, Duration timeout) = 0;
  virtual Result<std::vector<Holder>> holders(const Id& key, Duration timeout) = 0;
  virtual Feed watch(const Id& key, std::size_t min_subkeys) = 0;
};

/// The node must outlive it.
std::unique_ptr<Board> board_of(Node& node);

}  // namespace hivekad::coordination
