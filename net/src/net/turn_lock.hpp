#pragma once

#include <atomic>
#include <mutex>
#include <thread>

namespace hivekad::net {

/// The mutex that keeps a loop's turns apart.
///
/// A callback of node A may ask node B for its status while a callback of B asks A. With plain
/// mutexes both would wait for ever. Here the second to arrive sees that the holder of the lock it
/// wants is waiting for it, and borrows that lock. That is safe: the holder cannot move meanwhile,
/// and it is inside a user's callback, from where its node may be called anyway.
class TurnLock {
 public:
  class Guard {
   public:
    explicit Guard(TurnLock& lock);
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard();

    /// Whether the lock is borrowed, so that this is a part of another thread's turn.
    bool is_nested() const { return lender_ != std::thread::id(); }

   private:
    TurnLock& lock_;
    std::thread::id lender_;
  };

  bool is_held_here() const {
    return holder_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }

 private:
  /// Returns false, without the mutex, if waiting for it would never end.
  bool lock_unless_deadlocked();

  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
};

}  // namespace hivekad::net
