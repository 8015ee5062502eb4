#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "net/loop.hpp"

namespace hivekad::node {

/// Runs the store's writes that may wait for a disk, one at a time. The thread starts with the
/// first. Destroying this waits for the write under way, whose `done` then never runs.
class DiskThread {
 public:
  explicit DiskThread(net::Loop& loop) : loop_(loop) {}

  /// As dht::Environment::offload.
  void run(net::Task work, net::Task done);

 private:
  void serve(const std::stop_token& stop);

  net::Loop& loop_;
  /// On the loop only. The thread holds it weakly.
  const std::shared_ptr<net::Task> done_ = std::make_shared<net::Task>();
  std::mutex mutex_;
  std::condition_variable_any has_work_;
  net::Task work_;
  std::jthread thread_;
};

}  // namespace hivekad::node
