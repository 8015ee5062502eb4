#include "net/rpc/memory_budget.hpp"

#include <chrono>
#include <utility>

namespace hivekad::net {
namespace {

/// Memory comes back in three places and on any thread, so those who wait look for it this often.
constexpr Duration kBetweenLooks = std::chrono::milliseconds(5);
constexpr int kEvictionsInGracePeriod = 8;

}  // namespace

MemoryBudget::MemoryBudget(Loop& loop, Host& host, std::size_t limit, Duration grace_period,
                           std::function<std::size_t()> unwritten_bytes)
    : host_(host),
      limit_(limit),
      grace_period_(grace_period),
      unwritten_bytes_(std::move(unwritten_bytes)),
      next_look_(loop) {}

bool MemoryBudget::has_room(std::size_t bytes) const {
  return bytes <= kSmallBytes || (waiters_.empty() && fits(bytes));
}

/// What is larger than the whole budget goes in once little else is there.
bool MemoryBudget::fits(std::size_t bytes) const {
  const std::size_t taken = used();
  return taken + bytes <= limit_ || taken <= limit_ / 8;
}

void MemoryBudget::when_room(std::size_t bytes, Task task) {
  waiters_.push_back({bytes, std::move(task)});
  if (!next_look_.pending()) next_look_.start(kBetweenLooks, [this] { admit(); });
}

MemoryBudget::Share MemoryBudget::take(std::size_t bytes) {
  *shares_ += bytes;
  return {nullptr, [shares = shares_, bytes](void* /*nothing*/) { *shares -= bytes; }};
}

void MemoryBudget::admit() {
  // One in a turn, since each may read and encode many megabytes.
  const bool has_turn = fits(waiters_.front().bytes);
  if (const auto now = Clock::now(); !has_turn && now >= next_eviction_) {
    next_eviction_ = now + grace_period_ / kEvictionsInGracePeriod;
    host_.close_stalled(grace_period_);
  }
  const Task task = has_turn ? std::move(waiters_.front().task) : nullptr;
  if (has_turn) waiters_.pop_front();
  if (!waiters_.empty())
    next_look_.start(has_turn ? Duration() : kBetweenLooks, [this] { admit(); });
  if (task) task();
}

}  // namespace hivekad::net
