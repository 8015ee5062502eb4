// Starting and stopping a Node, and what it says about itself.

#include <array>
#include <utility>

#include <hivekad/data_dir.hpp>

#include "node/api/node_impl.hpp"

namespace hivekad {

std::string_view version() {
  return HIVEKAD_VERSION;
}

Result<Node> Node::start(const NodeOptions& options) {
  auto setup = node::prepare(options);
  if (!setup) return setup.error();
  auto impl = std::make_shared<node::NodeImpl>(options);
  if (const auto started = impl->start(std::move(*setup)); !started) return started.error();
  Node node(std::move(impl), true);
  if (options.wait_for_join && node.impl_->has_own_thread() && !options.initial_peers.empty()) {
    if (const auto joined = node.join(); !joined) return joined.error();
  }
  return node;
}

Node::Node(std::shared_ptr<node::NodeImpl> impl, bool is_owner)
    : impl_(std::move(impl)), is_owner_(is_owner) {}

Node::Node(Node&& other) noexcept = default;

Node& Node::operator=(Node&& other) noexcept {
  const Node old(std::exchange(impl_, std::exchange(other.impl_, nullptr)),
                 std::exchange(is_owner_, other.is_owner_));
  return *this;
}

Node::~Node() {
  if (impl_ && is_owner_) impl_->stop({});
}

Node Node::share() const {
  return {impl_, false};
}

void Node::post(std::function<void()> task) {
  // Even after a stop it runs as a turn, so that no two such tasks ever run at once.
  impl_->post([&loop = impl_->loop(), task = std::move(task)](node::Runtime* /*runtime*/) {
    loop.run([&] { loop.guard(task); });
  });
}

void Node::run(const std::function<void()>& task) {
  impl_->loop().run(task);
}

bool Node::is_on_loop() const {
  return impl_->loop().would_deadlock();
}

Result<> Node::block_on(const std::function<void(std::function<void()>)>& start) {
  return impl_->wait_for<Result<>>(
      [&loop = impl_->loop(), start](const node::RuntimeOrError& runtime, const auto& done) {
        if (!runtime && runtime.error().code == ErrorCode::would_deadlock) {
          return done(runtime.error());
        }
        loop.run([&] { start([done] { done({}); }); });
      });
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

void Node::add_signing_key(SigningKey key) {
  impl_->add_signing_key(std::move(key));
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
  Result<Scan> page = node::node_stopped();
  impl_->run([&](node::Runtime* runtime) {
    if (runtime != nullptr) page = hivekad::scan(runtime->store(), unix_now(), options);
  });
  return page;
}

void Node::async_scan(const ScanOptions& options, Callback<Result<Scan>> done) const {
  impl_->launch<Result<Scan>>(
      [options](const node::RuntimeOrError& runtime, const auto& finish) {
        finish(runtime ? hivekad::scan((*runtime)->store(), unix_now(), options) : runtime.error());
      },
      std::move(done));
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

std::string_view to_string(Path path) {
  constexpr std::array kNames = {"direct", "relayed", "punched"};
  return kNames.at(static_cast<std::size_t>(path));
}

std::vector<Connection> Node::connections() const {
  std::vector<Connection> connections;
  impl_->run([&](const node::Runtime* runtime) {
    if (runtime != nullptr) connections = runtime->connections();
  });
  return connections;
}

void Node::disconnect(const PeerId& peer) {
  impl_->run([&](node::Runtime* runtime) {
    if (runtime != nullptr) runtime->host().disconnect(peer);
  });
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

std::vector<LostPeer> Node::lost_peers() const {
  std::vector<LostPeer> lost;
  impl_->run([&](node::Runtime* runtime) {
    if (runtime == nullptr) return;
    const Instant now = net::Clock::now();
    for (const auto& [contact, last_heard, noticed, error] : runtime->dht().contacts().losses()) {
      lost.push_back({runtime->describe(contact), now - noticed, error});
      lost.back().peer.silent_for = now - last_heard;
    }
  });
  return lost;
}

}  // namespace hivekad
