#include "net/turn_lock.hpp"

#include <map>

namespace hivekad::net {
namespace {

thread_local int locks_held_here = 0;

/// What the threads that hold one lock and want another are waiting for.
struct Waits {
  std::mutex mutex;
  std::map<std::thread::id, const TurnLock*> by_thread;
};

/// Never destroyed, since nodes may still be running when the process exits.
Waits& waits() {
  static auto* const all = new Waits();
  return *all;
}

}  // namespace

TurnLock::Guard::Guard(TurnLock& lock) : lock_(lock) {
  if (locks_held_here == 0) {
    lock.mutex_.lock();
  } else if (!lock.mutex_.try_lock() && !lock.lock_unless_deadlocked()) {
    lender_ = lock.holder_;
  }
  lock.holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  ++locks_held_here;
}

TurnLock::Guard::~Guard() {
  --locks_held_here;
  lock_.holder_.store(lender_, std::memory_order_relaxed);
  if (!is_nested()) lock_.mutex_.unlock();
}

bool TurnLock::lock_unless_deadlocked() {
  auto& [mutex, by_thread] = waits();
  const auto self = std::this_thread::get_id();
  std::unique_lock lock(mutex);
  for (auto wait = by_thread.find(holder_); wait != by_thread.end();
       wait = by_thread.find(wait->second->holder_)) {
    if (wait->second->holder_ == self) return false;
  }
  by_thread[self] = this;
  lock.unlock();
  mutex_.lock();
  lock.lock();
  by_thread.erase(self);
  return true;
}

}  // namespace hivekad::net
