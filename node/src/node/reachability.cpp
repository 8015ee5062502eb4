#include "node/reachability.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <hivekad/errors.hpp>

#include "dht/wire/native.hpp"
#include "net/nat/autonat.hpp"
#include "net/nat/petals_check.hpp"

namespace hivekad::node {
namespace {

using net::Dialable;
using net::Multiaddr;

Result<net::RelayLimits> limits_of(const RelayOptions& relay) {
  const std::pair<std::string_view, std::uint64_t> counts[] = {
      {"max_reservations", relay.max_reservations},
      {"max_reservations_per_ip", relay.max_reservations_per_ip},
      {"max_circuits", relay.max_circuits},
      {"max_circuits_per_peer", relay.max_circuits_per_peer},
      {"max_circuit_bytes", relay.max_circuit_bytes}};
  for (const auto& [name, count] : counts) {
    if (count == 0)
      return fail(ErrorCode::invalid_argument, "the relay's {} must be above zero", name);
  }
  // Peers are told the duration as 32 bits of seconds.
  const Duration duration = relay.max_circuit_duration;
  if (duration <= Duration::zero() || duration > kForever) {
    return fail(
        ErrorCode::invalid_argument,
        "the relay's max_circuit_duration must be above zero and at most 100 years, not {} s",
        to_seconds(duration));
  }
  return net::RelayLimits{relay.max_reservations,
                          relay.max_reservations_per_ip,
                          relay.max_circuits,
                          relay.max_circuits_per_peer,
                          {duration, relay.max_circuit_bytes}};
}

Result<std::vector<Multiaddr>> parse_relays(const std::vector<std::string>& texts) {
  std::vector<Multiaddr> relays;
  for (const std::string& text : texts) {
    auto address = Multiaddr::parse(text);
    if (!address) return address.error();
    if (!address->is_direct()) {
      return fail(ErrorCode::invalid_argument,
                  "cannot use {} as a relay: it must be a plain TCP address", address->to_string());
    }
    relays.push_back(std::move(*address));
  }
  return relays;
}

}  // namespace

Result<ReachabilityPlan> plan_reachability(const NodeOptions& options) {
  const RelayOptions& relay = options.relay;
  const auto limits = limits_of(relay);
  if (!limits) return limits.error();
  auto relays = parse_relays(relay.relays);
  if (!relays) return relays.error();
  if (options.reachability == Reachability::relayed) {
    return fail(ErrorCode::invalid_argument,
                "a node cannot be assumed to be relayed: make it unreachable, with auto_relay");
  }
  if (!relay.enabled && (relay.auto_relay || !relays->empty())) {
    return fail(ErrorCode::invalid_argument,
                "the node cannot be reached through relays while they are turned off");
  }
  ReachabilityPlan plan{.auto_relay = relay.auto_relay || !relays->empty(),
                        .relays = std::move(*relays),
                        .holds_when_relayed = relay.hold_when_relayed,
                        .listens = !options.listen.empty(),
                        .announces = !options.announce.empty(),
                        .log = {options.log, options.log_level}};
  if (relay.enabled && relay.serve) plan.serving = *limits;
  if (options.reachability == Reachability::direct) plan.assumed = Dialable::yes;
  if (options.reachability == Reachability::unreachable || !plan.listens)
    plan.assumed = Dialable::no;
  return plan;
}

ReachabilityManager::ReachabilityManager(net::Loop& loop, net::Host& host, ReachabilityPlan plan,
                                         std::function<void(bool)> set_holding)
    : loop_(loop),
      host_(host),
      plan_(std::move(plan)),
      set_holding_(std::move(set_holding)),
      dial_backs_(loop, {}, host.gater()) {}

void ReachabilityManager::start(net::Router& router) {
  if (plan_.listens) {
    net::serve_autonat(loop_, host_, dial_backs_, dht::native::kProtocol).value();
    net::serve_petals_check(loop_, host_, router, dial_backs_).value();
  } else {
    state_ = Reachability::unreachable;  // by choice, so it is not logged
  }
  if (plan_.assumed == Dialable::unknown) {
    check_.emplace(loop_, host_, plan_.announces, [this] { act(); });
  }
  act();
}

void ReachabilityManager::stop() {
  check_.reset();
  reservations_.reset();
}

void ReachabilityManager::on_identified(const net::PeerInfo& peer) {
  if (check_) check_->on_identified(peer);
  if (reservations_) reservations_->on_identified(peer);
}

void ReachabilityManager::on_addresses_changed() {
  if (!check_) return;
  check_->on_addresses_changed();
  act();
}

void ReachabilityManager::on_remote_swarm() {
  has_remote_swarm_ = true;
  if (check_) act();
}

Dialable ReachabilityManager::dialable() const {
  if (!check_) return plan_.assumed;
  return is_out_of_reach() ? Dialable::no : check_->dialable();
}

/// Whether we listen only on loopback, in a swarm that lies beyond.
bool ReachabilityManager::is_out_of_reach() const {
  return has_remote_swarm_ && !plan_.announces &&
         std::ranges::all_of(host_.own_addresses().configured(), &Multiaddr::is_loopback);
}

void ReachabilityManager::act() {
  const bool is_hidden = dialable() == Dialable::no;
  if (is_hidden) {
    service_.reset();
    if (plan_.auto_relay && !reservations_)
      reservations_.emplace(loop_, host_, plan_.relays, plan_.log, [this] { publish(); });
  } else {
    reservations_.reset();
    if (plan_.serving && !service_) service_.emplace(loop_, host_, *plan_.serving, plan_.log);
  }
  publish();
}

bool ReachabilityManager::is_fit_to_hold() const {
  if (dialable() != Dialable::no) return !(check_ && check_->is_in_doubt());
  // By default not through a relay either: a stock one may cut a circuit after 128 KiB, and every
  // lookup that passed here would spend some relay's bandwidth.
  return plan_.holds_when_relayed && reservations_ && !reservations_->addresses().empty();
}

void ReachabilityManager::publish() {
  std::vector<Multiaddr> discovered;
  if (reservations_) discovered = reservations_->addresses();
  if (check_ && !check_->confirmed().empty()) discovered.push_back(check_->confirmed());
  host_.own_addresses().set_discovered(discovered);
  set_holding_(is_fit_to_hold());

  Reachability state = dialable() == Dialable::yes ? Reachability::direct : Reachability::unknown;
  if (dialable() == Dialable::no)
    state = discovered.empty() ? Reachability::unreachable : Reachability::relayed;
  if (std::exchange(state_, state) != state) log_state(discovered);
}

void ReachabilityManager::log_state(const std::vector<Multiaddr>& discovered) const {
  const Logger& log = plan_.log;
  const std::string at =
      discovered.empty() ? "" : " at " + discovered.front().with_peer(host_.id()).to_string();
  switch (state_) {
    case Reachability::unknown:
      return log(LogLevel::info, "reachability unknown: no peer can check it any more");
    case Reachability::direct:
      return log(LogLevel::info, "reachable: peers can dial this node{}", at);
    case Reachability::relayed:
      return log(LogLevel::info, "reachable through a relay{}", at);
    case Reachability::unreachable:
      return log(check_ ? LogLevel::warning : LogLevel::info,
                 "unreachable: peers cannot dial this node, so it holds no records for others; {}",
                 plan_.auto_relay ? "looking for a relay"
                 : is_out_of_reach()
                     ? "it listens only on loopback, and its swarm is on other machines"
                     : "open or forward its port, or turn on auto relay");
  }
}

}  // namespace hivekad::node
