#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "net/host.hpp"
#include "net/host/fair_scheduler.hpp"
#include "net/io/tcp.hpp"
#include "net/wire/noise.hpp"

namespace hivekad::net {

class Connection;

/// The shared state of a Host's parts. It lasts to the end of the turn that destroys the Host.
struct Context {
  Context(Loop& host_loop, const PrivateKey& key, HostOptions options, Task on_addresses_changed)
      : loop(host_loop),
        public_key(key.public_key()),
        id(key.peer_id()),
        gater(std::move(options.gater)),
        noise(key, kYamuxProtocol, gater.member, options.early_protocols, options.offers_aes_gcm),
        circuits(options.circuits),
        limits(options.limits),
        log(std::move(options.log)),
        events(std::move(options.events)),
        book(limits.max_known_peers),
        addresses(host_loop, std::move(on_addresses_changed)) {}

  /// Calls one of `events`, unless it is empty or the host has closed.
  template <class Event, class... Args>
  void tell(const Event& event, const Args&... args) {
    if (event && !closed) loop.catch_bugs([&] { event(args...); });
  }

  Loop& loop;
  const PublicKey public_key;
  const PeerId id;
  const ConnectionGater gater;
  const NoiseIdentity noise;
  const bool circuits;
  const Limits limits;
  const Logger log;
  const HostEvents events;
  AddressBook book;
  OwnAddresses addresses;
  std::vector<std::unique_ptr<TcpListener>> listeners;
  std::map<std::string, Host::Handler, std::less<>> handlers;
  /// Opens a stream to the relay at this address, over a connection that is there or a new one.
  std::function<Stream(const Multiaddr& relay)> open_hop;
  /// Hears of each connection once it can be found. It may be empty.
  std::function<void(const std::shared_ptr<Connection>&, Role)> on_connection;
  FairScheduler::Shared scheduler;
  Traffic traffic;
  /// The sum of every connection's Backlog.
  std::size_t queued_bytes = 0;
  bool closed = false;
};

inline Error not_allowed(const PeerId& peer) {
  return {ErrorCode::unreachable, "peer " + peer.to_string() + " is not on this node's allow list"};
}

inline Error host_closed() {
  return {ErrorCode::cancelled, "the host was closed"};
}

}  // namespace hivekad::net
