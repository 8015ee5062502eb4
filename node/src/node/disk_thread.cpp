#include "node/disk_thread.hpp"

#include <functional>
#include <utility>

#include "core/check.hpp"

namespace hivekad::node {

void DiskThread::run(net::Task work, net::Task done) {
  HIVEKAD_CHECK(!*done_);
  *done_ = std::move(done);
  if (!thread_.joinable()) thread_ = std::jthread(std::bind_front(&DiskThread::serve, this));
  {
    const std::lock_guard lock(mutex_);
    work_ = std::move(work);
  }
  has_work_.notify_one();
}

void DiskThread::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_work_.wait(lock, stop, [&] { return work_ != nullptr; })) {
    net::Task work = std::exchange(work_, nullptr);
    lock.unlock();
    // The store returns its failures. After an exception nobody could say what it holds.
    std::exchange(work, nullptr)();
    loop_.post([weak = std::weak_ptr(done_)] {
      if (const auto done = weak.lock()) std::exchange(*done, nullptr)();
    });
    lock.lock();
  }
}

}  // namespace hivekad::node
