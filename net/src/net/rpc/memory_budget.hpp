#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>

#include "net/host.hpp"

namespace hivekad::net {

/// One limit on the memory that peers can make a node use: the bytes queued on all its connections,
/// the records waiting for its disk, and shares for decoded values. Amounts up to kSmallBytes
/// always pass, and larger ones wait in a queue. On the loop only.
class MemoryBudget {
 public:
  static constexpr std::size_t kSmallBytes = 64 << 10;

  /// Gives its bytes back when its last copy goes, on any thread and at any time.
  using Share = std::shared_ptr<void>;

  /// While something waits, a peer that has not read for `grace_period` loses its connection.
  MemoryBudget(Loop& loop, Host& host, std::size_t limit, Duration grace_period,
               std::function<std::size_t()> unwritten_bytes);

  bool is_spent() const { return used() >= limit_; }
  /// Whether that much may be taken now, without passing anybody who is waiting.
  bool has_room(std::size_t bytes) const;

  /// Runs the task in a later turn, when it may take that much. It is dropped if the node stops.
  void when_room(std::size_t bytes, Task task);

  Share take(std::size_t bytes);

 private:
  struct Waiter {
    std::size_t bytes;
    Task task;
  };

  std::size_t used() const { return host_.queued_bytes() + unwritten_bytes_() + *shares_; }
  bool fits(std::size_t bytes) const;
  void admit();

  Host& host_;
  const std::size_t limit_;
  const Duration grace_period_;
  const std::function<std::size_t()> unwritten_bytes_;
  const std::shared_ptr<std::atomic<std::size_t>> shares_ =
      std::make_shared<std::atomic<std::size_t>>();
  std::deque<Waiter> waiters_;
  Timer next_look_;
  Clock::time_point next_eviction_;
};

}  // namespace hivekad::net
