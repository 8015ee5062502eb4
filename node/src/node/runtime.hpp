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

  /// Cancels the pending calls, says goodbye, and hands the records over, for a bounded time.
  void leave(std::function<void()> done);

  net::Loop& loop() { return loop_; }
  dht::Dht& dht() { return dht_; }
  dht::Validators& validators() { return validators_; }
  Store& store() { return *store_; }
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
  net::HostOptions with_events(net::HostOptions options);
  void on_contact(const dht::Contact& contact, dht::Contacts::Change change);

  net::Loop& loop_;
  std::unique_ptr<Store> store_;
  dht::Validators validators_;
  net::Host host_;
  SavedPeers saved_peers_;
  Network network_;
  dht::Dht dht_;
  ReachabilityKeeper reachability_;
  Switchboard switchboard_;
  net::Timer leave_deadline_;
  bool has_left_ = false;
};

}  // namespace hivekad::node
