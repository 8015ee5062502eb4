#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/operations.hpp>

#include "dht/validators/validators.hpp"
#include "net/rpc/pipeline.hpp"
#include "node/links/network.hpp"
#include "node/links/seed_dialler.hpp"
#include "node/saved_peers.hpp"
#include "node/setup.hpp"

namespace hivekad::node {

/// How much is kept of what a peer calls its program.
inline constexpr std::size_t kMaxSoftwareBytes = 100;

inline Error node_stopped() {
  return {ErrorCode::cancelled, "the node has stopped"};
}

inline Path path_to(const net::PeerInfo& peer) {
  if (peer.remote_address.is_circuit()) return Path::relayed;
  return peer.is_punched ? Path::punched : Path::direct;
}

/// A running node: its store, host and DHT, wired together. It is made, used and destroyed on the
/// loop.
class Runtime {
 public:
  /// Listens, and starts to join.
  static Result<std::unique_ptr<Runtime>> start(net::Loop& loop, Setup setup);

  Runtime(net::Loop& loop, Setup& setup);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  /// As Node::join.
  void join(Duration timeout, Callback<Result<>> done);

  /// Cancels the pending calls, and hands the records over for at most that long. A later call can
  /// only bring the end forward.
  void leave(Duration timeout, std::function<void()> done);
  /// The last thing that a node does, whether or not leave() has been called or is done.
  StopResult say_goodbye();

  net::Loop& loop() { return loop_; }
  dht::Dht& dht() { return dht_; }
  dht::Validators& validators() { return validators_; }
  Store& store() { return *store_; }
  net::MemoryBudget& budget() { return budget_; }
  net::Host& host() { return host_; }
  net::Router& router() { return router_; }
  net::PipelineClient& pipeline() { return pipeline_; }
  Network& network() { return network_; }
  /// The operations and endpoints that have to end when the node stops.
  net::AbortList& pending() { return pending_; }
  Reachability reachability() const { return reachability_.state(); }

  /// Calls `check` now and whenever a peer has connected, until it returns true.
  void watch_peers(std::function<bool()> check);

  /// Our own full multiaddrs.
  std::vector<std::string> addresses() const;
  Status status() const;
  Metrics metrics() const;
  Peer describe(const dht::Contact& contact);
  std::vector<Connection> connections() const;
  const Logger& log() const { return log_; }

 private:
  bool is_leaving() const { return leave_by_ != net::Clock::time_point::max(); }
  net::HostOptions host_options(const Setup& setup);
  void on_remote_swarm();
  void on_contact(const dht::Contact& contact, dht::Contacts::Change change);

  net::Loop& loop_;
  const Logger log_;
  const DataDir folder_;
  const bool may_listen_everywhere_;
  std::unique_ptr<Store> store_;
  dht::Validators validators_;
  net::Host host_;
  net::MemoryBudget budget_;
  net::Router router_;
  net::PipelineClient pipeline_;
  SavedPeers saved_peers_;
  Network network_;
  dht::Dht dht_;
  /// It joins in place of the DHT, on a node that is only a transport.
  std::optional<SeedDialler> seed_dialler_;
  ReachabilityManager reachability_;
  net::AbortList pending_;
  std::list<std::function<bool()>> peer_watchers_;
  net::Timer leave_deadline_;
  net::Clock::time_point leave_by_ = net::Clock::time_point::max();
  bool has_handed_over_ = false;
};

}  // namespace hivekad::node
