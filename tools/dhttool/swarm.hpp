#pragma once

#include <chrono>

#include <hivekad/node.hpp>

#include "common/options.hpp"

namespace hivekad::tools {

/// How a command reaches the swarm: as a client, which holds nothing and enters no routing table,
/// so that it leaves no dead contact behind.
class Swarm {
 public:
  explicit Swarm(Duration default_timeout = kDefaultTimeout) : timeout_(default_timeout) {}

  Options options();

  /// Call before join().
  void sign_with(SigningKey key) { node_.signing_keys.push_back(std::move(key)); }

  /// For a command that others must be able to dial. It still holds nothing.
  Options listening_options();
  void listen_only_if_asked() { listens_ = false; }

  /// Whether --peer itself was given, so that an option which stands in for it is a mistake.
  bool has_peer_flag() const;

  /// What join() starts its node with. It fails if no peer was named.
  Result<NodeOptions> settings();

  /// Starts the clock of --timeout, which covers the join and all that follows.
  Result<Node> join();
  /// The same without a join, for talking to one peer by its address.
  Result<Node> stay_outside();
  Duration time_left() const;
  Duration timeout() const { return timeout_; }

 private:
  NodeOptions node_{.listen = {}, .client_only = true, .wait_for_join = false};
  bool listens_ = false;
  Duration timeout_;
  std::chrono::steady_clock::time_point deadline_;
};

/// Says on standard error if other users can read a key file.
void warn_if_exposed(const std::filesystem::path& key_file);

}  // namespace hivekad::tools
