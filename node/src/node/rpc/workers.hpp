#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <unordered_map>
#include <vector>

#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>

namespace hivekad::node {

/// Threads for users' handlers, made as they are needed, so that a slow one delays no other.
class Workers : public std::enable_shared_from_this<Workers> {
 public:
  using Job = std::function<void()>;

  Workers(std::size_t max_threads, std::size_t max_waiting)
      : max_threads_(max_threads), max_waiting_(max_waiting) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  /// A job that is accepted runs, even if close() comes first. It must not throw.
  Result<> submit(const PeerId& peer, Job job);

  /// Lets the threads end once all jobs have run. A thread of our own never waits for that.
  /// `done` is called then, on any thread.
  void close(bool may_wait, Job done = nullptr);

 private:
  struct Load {
    std::size_t running = 0;
    std::size_t waiting = 0;
  };

  void work();
  static std::size_t share_of(std::size_t whole) { return (whole + 1) / 2; }

  const std::size_t max_threads_;
  const std::size_t max_waiting_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::pair<PeerId, Job>> waiting_;
  std::unordered_map<PeerId, Load> loads_;
  std::vector<std::thread> threads_;
  std::size_t running_ = 0;
  std::size_t live_threads_ = 0;
  std::vector<Job> close_waiters_;
  bool is_closed_ = false;
};

}  // namespace hivekad::node
