#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <hivekad/node_options.hpp>

#include "net/nat/dial_back.hpp"
#include "net/nat/self_check.hpp"
#include "net/relay/reservations.hpp"
#include "net/relay/service.hpp"
#include "net/rpc/router.hpp"

namespace hivekad::node {

/// The options about relays and reachability, after checking.
struct ReachabilityPlan {
  /// Set if the node is to relay for others.
  std::optional<net::RelayLimits> serving;
  bool auto_relay = false;
  std::vector<net::Multiaddr> relays;
  net::Dialable assumed = net::Dialable::unknown;
  bool holds_when_relayed = false;
  bool listens = false;
  bool announces = false;
  Logger log;
};

Result<ReachabilityPlan> plan_reachability(const NodeOptions& options);

/// Finds out whether the node can be dialled, and accordingly holds records, relays for others or
/// uses relays. It also answers other peers' dial-back requests.
class ReachabilityManager {
 public:
  /// `set_holding` is told whether the node is fit to hold records for others.
  ReachabilityManager(net::Loop& loop, net::Host& host, ReachabilityPlan plan,
                      std::function<void(bool)> set_holding);

  /// Once the host listens.
  void start(net::Router& router);
  /// Call this before the host closes, so that lost connections do not change the state.
  void stop();
  void on_identified(const net::PeerInfo& peer);
  void on_addresses_changed();
  /// A peer of the DHT has been met beyond loopback.
  void on_remote_swarm();

  Reachability state() const { return state_; }

 private:
  net::Dialable dialable() const;
  bool is_out_of_reach() const;
  bool is_fit_to_hold() const;
  void act();
  void publish();
  void log_state(const std::vector<net::Multiaddr>& discovered) const;

  net::Loop& loop_;
  net::Host& host_;
  ReachabilityPlan plan_;
  const std::function<void(bool)> set_holding_;
  Reachability state_ = Reachability::unknown;
  bool has_remote_swarm_ = false;
  net::DialBacks dial_backs_;
  std::optional<net::SelfCheck> check_;
  std::optional<net::RelayService> service_;
  std::optional<net::Reservations> reservations_;
};

}  // namespace hivekad::node
