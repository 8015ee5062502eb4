#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include <hivekad/change.hpp>
#include <hivekad/operations.hpp>

namespace hivekad {

struct WatchOptions {
  /// Nothing is reported, and holders send nothing, until the key has this many subkeys at once.
  std::size_t min_subkeys = 0;
};

/// Reports the changes to a key until it is cancelled or destroyed, or its node stops. A Watch is
/// thread-safe, and may outlive its node.
///
/// It always reports the key's final state, but may skip a value that is soon replaced. That can
/// happen when a holder dies, when the holders are stock hivemind peers, which have to be polled,
/// or when over 4 MiB of changes wait for next().
class [[nodiscard]] Watch {
 public:
  using Changes = Result<std::vector<Change>>;

  /// A moved-from Watch may only be destroyed or assigned to.
  Watch(Watch&& other) noexcept = default;
  Watch& operator=(Watch&& other) noexcept;
  ~Watch() { cancel(); }

  /// The first call returns the key's contents as `added` changes, or an empty list. Later calls
  /// wait for changes, and return those since the previous call, in order. A call that times out or
  /// is stopped loses nothing, and the watch continues. Only one call may wait at a time.
  Changes next(const WaitOptions& options = {});
  /// The callback follows the rules described at Node.
  void async_next(const WaitOptions& options, std::function<void(Changes)> done);

  /// Ends the watch. A waiting next() fails with `cancelled`, as do all later calls.
  void cancel();

 private:
  friend class Node;
  struct State;
  explicit Watch(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace hivekad
