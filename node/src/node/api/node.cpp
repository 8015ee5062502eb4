// Starting and stopping a Node, and what it says about itself.

#include <utility>

#include "node/api/node_impl.hpp"
#include "node/scan.hpp"

namespace hivekad {

std::string_view version() {
  return HIVEKAD_VERSION;
}

Result<Node> Node::start(const NodeOptions& options) {
  auto setup = node::prepare(options);
  if (!setup) return setup.error();
  auto impl = std::make_shared<Impl>(options);
  if (const auto started = impl->start(std::move(*setup)); !started) return started.error();
  Node node(std::move(impl));
  if (options.wait_for_join && node.impl_->has_own_thread() && !options.initial_peers.empty()) {
    if (const auto joined = node.join(); !joined) return joined.error();
  }
  return node;
}

Node::Node(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

Node::Node(Node&& other) noexcept = default;

Node& Node::operator=(Node&& other) noexcept {
  const Node old(std::exchange(impl_, std::exchange(other.impl_, nullptr)));
  return *this;
}

Node::~Node() {
  if (impl_) impl_->stop({});
}

StopResult Node::stop(const StopOptions& options) {
  return impl_->stop(options);
}

void Node::async_stop(std::function<void()> done) {
  impl_->async_stop({}, done ? std::move(done) : [] {});
}

void Node::add_validator(Validator validator) {
  impl_->run([&](node::Runtime* runtime) {
    if (runtime != nullptr) runtime->validators().add(std::move(validator));
  });
}

Status Node::status() const {
  Status status{.problem = "the node has stopped"};
  impl_->run([&](const node::Runtime* runtime) {
    if (runtime != nullptr) status = runtime->status();
  });
  return status;
}

Metrics Node::metrics() const {
  Metrics metrics;
  impl_->run([&](const node::Runtime* runtime) {
    if (runtime != nullptr) metrics = runtime->metrics();
  });
  return metrics;
}

Result<Scan> Node::scan(const ScanOptions& options) const {
  Result<Scan> page = Error{ErrorCode::cancelled, "the node has stopped"};
  impl_->run([&](node::Runtime* runtime) {
    if (runtime != nullptr) page = node::scan(runtime->store(), unix_now(), options);
  });
  return page;
}

const PeerId& Node::peer_id() const {
  return impl_->peer_id;
}

const Id& Node::node_id() const {
  return impl_->node_id;
}

const Limits& Node::limits() const {
  return impl_->limits;
}

std::vector<std::string> Node::addresses() const {
  std::vector<std::string> addresses;
  impl_->run([&](const node::Runtime* runtime) {
    if (runtime != nullptr) addresses = runtime->addresses();
  });
  return addresses;
}

Reachability Node::reachability() const {
  Reachability state = Reachability::unreachable;
  impl_->run([&](const node::Runtime* runtime) {
    if (runtime != nullptr) state = runtime->reachability();
  });
  return state;
}

std::vector<Peer> Node::peers() const {
  std::vector<Peer> peers;
  impl_->run([&](node::Runtime* runtime) {
    if (runtime == nullptr) return;
    const auto& table = runtime->dht().contacts().table();
    for (const dht::Contact& contact : table.nearest(table.self(), table.size())) {
      peers.push_back(runtime->describe(contact));
    }
  });
  return peers;
}

}  // namespace hivekad
