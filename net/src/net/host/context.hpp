#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "net/host.hpp"
#include "net/host/fair_scheduler.hpp"
#include "net/wire/noise.hpp"

namespace hivekad::net {

/// The shared state of a Host's parts. It lasts to the end of the turn that destroys the Host.
struct Context {
  Context(Loop& host_loop, const PrivateKey& key, HostOptions options)
      : loop(host_loop),
        public_key(key.public_key()),
        id(key.peer_id()),
        gater(std::move(options.gater)),
        noise(key, kYamuxProtocol, gater.member),
        circuits(options.circuits),
        limits(options.limits),
        log(std::move(options.log)),
        events(std::move(options.events)),
        book(limits.max_known_peers) {}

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
  std::map<std::string, Host::Handler, std::less<>> handlers;
  /// Opens a stream to the relay at this address, over a connection that is there or a new one.
  std::function<Stream(const Multiaddr& relay)> open_hop;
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
