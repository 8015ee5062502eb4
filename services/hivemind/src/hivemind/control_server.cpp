#include <chrono>
#include <optional>
#include <system_error>
#include <utility>

#include <hivekad/control_server.hpp>
#include <hivekad/descriptor_watch.hpp>

#include "hivemind/requests.hpp"
#include "hivemind/unix_sockets.hpp"

namespace hivekad {
namespace {

/// The connection stays in the backlog, so waiting for it again at once would spin.
constexpr Duration kRestWithoutDescriptors = std::chrono::milliseconds(100);

}  // namespace

/// Accepts connections. Apart from its constructor and `server.node`, it is used on the loop only.
class ControlServer::Impl : public std::enable_shared_from_this<Impl> {
 public:
  Impl(Node& node, net::Socket listener, std::filesystem::path path)
      : server(node), listener_(std::move(listener)), path_(std::move(path)) {}

  /// Returns false if the node has stopped.
  bool start() {
    watch_.emplace(server.node, listener_->get());
    wait();
    // This sleep ends only when the node stops, and at once if it has.
    sleep(kForever, &Impl::close);
    return listener_.has_value();
  }

  void close() {
    if (!server.closing.request_stop()) return;
    std::error_code ignored;  // hivemind removes the file of its daemon itself.
    std::filesystem::remove(path_, ignored);
    watch_.reset();
    listener_.reset();
    for (const auto& conversation : std::exchange(server.conversations, {})) conversation->close();
    server.endpoint.close();
  }

  hivemind::Server server;

 private:
  void wait() {
    if (watch_) watch_->when_readable([this] { shared_from_this()->accept(); });
  }

  void accept() {
    auto socket = hivemind::accept_from(*listener_);
    if (!socket) return sleep(kRestWithoutDescriptors, &Impl::wait);
    wait();
    if (!*socket) return;
    auto client = std::make_unique<hivemind::ClientSocket>(server.node, std::move(**socket));
    server.add<hivemind::Requests>(std::move(client)).read_next();
  }

  void sleep(Duration length, void (Impl::*then)()) {
    server.node.async_sleep({length, server.closing.get_token()},
                            [weak = weak_from_this(), then](const Result<>& /*slept*/) {
                              const auto self = weak.lock();
                              if (self) self->server.node.run([&] { ((*self).*then)(); });
                            });
  }

  std::optional<net::Socket> listener_;
  std::optional<DescriptorWatch> watch_;
  const std::filesystem::path path_;
};

Result<ControlServer> ControlServer::start(Node& node, const std::filesystem::path& path) {
  auto listener = hivemind::listen_at(path);
  if (!listener) return listener.error();
  // The program may change its working directory before the file is removed.
  std::error_code unknown;
  const auto absolute = std::filesystem::absolute(path, unknown);
  ControlServer server(
      std::make_shared<Impl>(node, std::move(*listener), unknown ? path : absolute));
  bool is_running = false;
  node.run([&] { is_running = server.impl_->start(); });
  if (!is_running) return Error{ErrorCode::cancelled, "the node has stopped"};
  return server;
}

ControlServer& ControlServer::operator=(ControlServer&& other) noexcept {
  const ControlServer old(std::exchange(impl_, std::exchange(other.impl_, nullptr)));
  return *this;
}

ControlServer::~ControlServer() {
  if (impl_) close();
}

ControlSessions ControlServer::sessions() const {
  ControlSessions sessions;
  impl_->server.node.run([&] { sessions = impl_->server.sessions; });
  return sessions;
}

void ControlServer::close() {
  impl_->server.node.run([&] { impl_->close(); });
}

}  // namespace hivekad
