#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <utility>

#include <hivekad/node.hpp>

namespace hivekad {

/// Counts persistent connections. hivemind opens one for each P2P object.
struct ControlSessions {
  std::size_t open = 0;
  /// Those that have closed are included.
  std::size_t total = 0;
};

/// Serves the control socket of hivemind's Go daemon, `p2pd`. Through it, other processes of the
/// same user make calls, open streams and add handlers as this node. It runs on the node's loop,
/// and closes when the node stops. A ControlServer is thread-safe, and may outlive its node.
class ControlServer {
 public:
  /// Listens on a new unix socket at `path`, which only its owner can open. Fails with
  /// `local_failure` if the path exists or cannot be made, with `invalid_argument` if it is empty
  /// or too long for a socket, and with `cancelled` if the node has stopped.
  static Result<ControlServer> start(Node& node, const std::filesystem::path& path);

  /// A moved-from ControlServer may only be destroyed or assigned to.
  ControlServer(ControlServer&& other) noexcept = default;
  ControlServer& operator=(ControlServer&& other) noexcept;
  /// Calls close().
  ~ControlServer();

  ControlSessions sessions() const;

  /// Removes the socket's file and the clients' handlers, fails their calls, and ends their
  /// connections, even if a forked child has copies of the descriptors. The node keeps working.
  void close();

 private:
  class Impl;
  explicit ControlServer(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace hivekad
