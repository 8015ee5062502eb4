#include "node/rpc/workers.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include <hivekad/errors.hpp>

namespace hivekad::node {

Workers::~Workers() {
  // They have done their work, since each keeps this object alive.
  for (std::thread& thread : threads_) thread.detach();
}

Result<> Workers::submit(const PeerId& peer, Job job) {
  std::unique_lock lock(mutex_);
  if (is_closed_) return fail(ErrorCode::refused, "the endpoint has closed");
  const auto known = loads_.find(peer);
  const Load load = known == loads_.end() ? Load() : known->second;
  if (waiting_.size() >= max_waiting_) {
    return fail(ErrorCode::refused, "{} waiting calls are over max_waiting_calls, {}",
                waiting_.size() + 1, max_waiting_);
  }
  if (load.waiting >= share_of(max_waiting_)) {
    return fail(ErrorCode::refused,
                "{} waiting calls of one peer are over half of max_waiting_calls, {}",
                load.waiting + 1, max_waiting_);
  }

  const bool could_start = load.running + load.waiting < share_of(max_threads_);
  if (could_start && threads_.size() < std::min(max_threads_, running_ + waiting_.size() + 1)) {
    try {
      threads_.emplace_back([self = shared_from_this()] { self->work(); });
      ++live_threads_;
    } catch (const std::system_error& error) {
      if (threads_.empty())
        return fail(ErrorCode::refused, "cannot start a thread: {}", error.what());
    }
  }
  ++loads_[peer].waiting;
  waiting_.emplace_back(peer, std::move(job));
  lock.unlock();
  if (could_start) wake_.notify_one();
  return {};
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    const auto next = std::ranges::find_if(waiting_, [&](const auto& item) {
      return loads_[item.first].running < share_of(max_threads_);
    });
    if (next == waiting_.end()) {
      // What still waits belongs to peers with jobs running, whose threads will take it.
      if (is_closed_) break;
      wake_.wait(lock);
      continue;
    }
    auto [peer, job] = std::move(*next);
    waiting_.erase(next);
    Load& load = loads_[peer];
    --load.waiting;
    ++load.running;
    ++running_;

    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();

    --running_;
    if (--load.running == 0 && load.waiting == 0) loads_.erase(peer);
  }
  if (--live_threads_ > 0) return;
  const std::vector<Job> waiters = std::exchange(close_waiters_, {});
  lock.unlock();
  for (const Job& done : waiters) done();
}

void Workers::close(bool may_wait, Job done) {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  const bool is_ours =
      std::ranges::count(threads_, std::this_thread::get_id(), &std::thread::get_id) != 0;
  std::vector<std::thread> threads;
  if (may_wait && !is_ours) threads.swap(threads_);
  if (done && live_threads_ > 0) close_waiters_.push_back(std::exchange(done, nullptr));
  lock.unlock();
  wake_.notify_all();
  if (done) done();
  for (std::thread& thread : threads) thread.join();
}

}  // namespace hivekad::node
