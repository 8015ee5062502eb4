#pragma once

#include <optional>
#include <set>

#include "net/loop.hpp"
#include "net/wire/yamux_frame.hpp"

namespace hivekad::net {

/// Keeps one connection's requests from holding the loop. After a slice of time its streams wait in
/// line while other connections are served. Nothing is dropped: flow control slows the sender.
class FairScheduler {
 public:
  /// What all connections of a host have in common.
  struct Shared {
    const FairScheduler* last_served = nullptr;
    /// Until then, more than one connection counts as wanting the loop.
    Clock::time_point contended_until;
  };

  /// `resume` is called at the end of each wait, to serve next_in_line().
  FairScheduler(Loop& loop, Shared& shared, Task resume);

  /// If not, the stream is put in line.
  bool may_serve(StreamId stream);
  /// A request that began then is done.
  void served(Clock::time_point start);

  /// Nothing once the line is empty or the slice is over. Streams take turns.
  std::optional<StreamId> next_in_line();
  void forget(StreamId stream) { line_.erase(stream); }

 private:
  Shared& shared_;
  Task resume_;
  Timer wait_;
  Duration spent_{};
  std::set<StreamId> line_;
  StreamId last_called_ = 0;
};

}  // namespace hivekad::net
