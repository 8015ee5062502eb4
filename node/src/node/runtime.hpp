#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/operations.hpp>

#include "dht/validators/validators.hpp"
#include "node/links/network.hpp"
#include "node/rpc/switchboard.hpp"
#include "node/saved_peers.hpp"
#include "node/setup.hpp"

namespace hivekad::node {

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

  /// Cancels the pending calls, and hands the records over for at most that long. A later call can
  /// only bring the end forward.
  void leave(Duration timeout, std::function<void()> done);
  /// The last thing that a node does, whether or not leave() has been called or is done.
  StopResult say_goodbye();

  net::Loop& loop() { return loop_; }
  dht::Dht& dht() { return dht_; }
  dht::Validators& validators() { return validators_; }
  Store& store() { return *store_; }
  MemoryBudget& budget() { return budget_; }
  net::Host& host() { return host_; }
  Switchboard& switchboard() { return switchboard_; }
  void be_findable() { network_.be_findable(); }
  Reachability reachability() const { return reachability_.state(); }

  /// Our own full multiaddrs.
  std::vector<std::string> addresses() const;
  Status status() const;
  Metrics metrics() const;
  Peer describe(const dht::Contact& contact);

 private:
  bool is_leaving() const { return leave_by_ != net::Clock::time_point::max(); }
  net::HostOptions with_events(net::HostOptions options);
  void on_contact(const dht::Contact& contact, dht::Contacts::Change change);

  net::Loop& loop_;
  const Logger log_;
  std::unique_ptr<Store> store_;
  dht::Validators validators_;
  net::Host host_;
  MemoryBudget budget_;
  SavedPeers saved_peers_;
  Network network_;
  dht::Dht dht_;
  ReachabilityKeeper reachability_;
  Switchboard switchboard_;
  net::Timer leave_deadline_;
  net::Clock::time_point leave_by_ = net::Clock::time_point::max();
  bool has_handed_over_ = false;
};

}  // namespace hivekad::node
