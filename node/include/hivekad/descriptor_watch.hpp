#pragma once

#include <functional>
#include <memory>

#include <hivekad/node.hpp>

namespace hivekad {

/// Runs tasks on a node's loop when a file descriptor is ready, so that a protocol on the loop can
/// serve sockets of its own. Make, use and destroy it on the loop, as in a callback or Node::run().
/// It does not own the descriptor, and must be destroyed before that is closed.
///
/// Each task runs once, and may find that nothing is ready after all. No task runs after the watch
/// is destroyed, or once the node is stopping.
class DescriptorWatch {
 public:
  DescriptorWatch(Node& node, int descriptor);
  DescriptorWatch(const DescriptorWatch&) = delete;
  DescriptorWatch& operator=(const DescriptorWatch&) = delete;
  ~DescriptorWatch();

  void when_readable(std::function<void()> task);
  void when_writable(std::function<void()> task);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hivekad
