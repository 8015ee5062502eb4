#include <utility>

#include <hivekad/descriptor_watch.hpp>

#include "net/io/descriptor_watcher.hpp"
#include "node/api/node_impl.hpp"

namespace hivekad {

struct DescriptorWatch::Impl {
  Impl(std::shared_ptr<node::NodeImpl> host, int descriptor)
      : node(std::move(host)), watcher(node->loop(), descriptor) {}

  net::Task as_callback(std::function<void()> task) const {
    return [weak = std::weak_ptr(node), task = std::move(task)] {
      const auto host = weak.lock();  // The task may drop the last handle.
      if (!host) return;
      host->run([&](const node::Runtime* runtime) {
        if (runtime != nullptr) host->loop().guard(task);
      });
    };
  }

  const std::shared_ptr<node::NodeImpl> node;
  net::DescriptorWatcher watcher;
};

DescriptorWatch::DescriptorWatch(Node& node, int descriptor)
    : impl_(std::make_unique<Impl>(node::NodeImpl::of(node), descriptor)) {}

DescriptorWatch::~DescriptorWatch() = default;

void DescriptorWatch::when_readable(std::function<void()> task) {
  impl_->watcher.when_readable(impl_->as_callback(std::move(task)));
}

void DescriptorWatch::when_writable(std::function<void()> task) {
  impl_->watcher.when_writable(impl_->as_callback(std::move(task)));
}

}  // namespace hivekad
