#pragma once

#include <functional>
#include <memory>

#include "net/loop.hpp"

namespace hivekad::net {

/// Runs a task when a file descriptor is ready. It does not own the descriptor, and must be
/// destroyed before that is closed. Each task runs once, never after destruction, and may find that
/// nothing is ready after all.
class DescriptorWatcher {
 public:
  DescriptorWatcher(Loop& loop, int descriptor);
  ~DescriptorWatcher();
  DescriptorWatcher(const DescriptorWatcher&) = delete;
  DescriptorWatcher& operator=(const DescriptorWatcher&) = delete;

  void when_readable(Task task);
  void when_writable(Task task);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Like Loop::post(), for a thread that may outlive the loop: then it drops the task.
std::function<void(Task)> make_poster(Loop& loop);

}  // namespace hivekad::net
