#pragma once

#include <optional>
#include <set>

#include "net/loop.hpp"
#include "net/wire/yamux_frame.hpp"

namespace hivekad::net {

/// Keeps one connection's requests from monopolising the loop. After a time slice of 2 ms, its
/// streams are queued while other connections are served. Nothing is dropped: flow control slows
/// the sender.
class FairScheduler {
 public:
  /// What all connections of a host have in common.
  struct Shared {
    const FairScheduler* last_served = nullptr;
    /// Until then, more than one connection counts as wanting the loop.
    Clock::time_point contended_until;
  };

  /// `resume` is called at the end of each wait, to serve next_waiting().
  FairScheduler(Loop& loop, Shared& shared, Task resume);

  /// Whether the stream may be served now. If not, it is queued.
  bool may_serve(StreamId stream);
  /// Charges the connection for a request that began at `start` and has just finished.
  void served(Clock::time_point start);

  /// Returns the next queued stream, round-robin, or nothing if none is left or the slice is over.
  std::optional<StreamId> next_waiting();
  void forget(StreamId stream) { waiting_.erase(stream); }

 private:
  Shared& shared_;
  Task resume_;
  Timer wait_;
  Duration spent_{};
  std::set<StreamId> waiting_;
  StreamId last_served_ = 0;
};

}  // namespace hivekad::net
