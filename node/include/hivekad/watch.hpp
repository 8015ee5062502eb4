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
  /// Nothing is told, and holders send nothing, until the key has this many subkeys at once.
  std::size_t min_subkeys = 0;
};

/// Follows a key until it is cancelled or destroyed, or its node stops. Any thread may use it, and
/// it may outlive its node.
///
/// No final state is missed, but a value that is soon replaced may be: when a holder dies, when the
/// holders are stock hivemind peers, which have to be polled, or when the reader is 4 MiB behind.
class [[nodiscard]] Watch {
 public:
  using Changes = Result<std::vector<Change>>;

  /// One that was moved from may only be destroyed or assigned to.
  Watch(Watch&& other) noexcept = default;
  Watch& operator=(Watch&& other) noexcept;
  ~Watch() { cancel(); }

  /// The first time, gives all that the key has as `added`, which may be nothing. After that it
  /// waits for changes, and gives those since the last call, in order. After `timed_out`, or a wait
  /// that was stopped, nothing is lost and the watch goes on. One call may wait at a time.
  Changes next(const WaitOptions& options = {});
  /// The callback is as for a Node.
  void async_next(const WaitOptions& options, std::function<void(Changes)> done);

  /// A call that is waiting ends with `cancelled`, as all later ones do.
  void cancel();

 private:
  friend class Node;
  struct State;
  explicit Watch(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace hivekad
