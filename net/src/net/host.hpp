#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>
#include <hivekad/time.hpp>

#include "core/keys.hpp"
#include "core/logger.hpp"
#include "net/address_book.hpp"
#include "net/connection_gater.hpp"
#include "net/host/own_addresses.hpp"
#include "net/limits.hpp"
#include "net/loop.hpp"
#include "net/multiaddr.hpp"
#include "net/peer_info.hpp"
#include "net/stream.hpp"

namespace hivekad::net {

/// Any may be left empty. None is called once the host is closing.
struct HostEvents {
  /// The peer's first connection is up.
  std::function<void(const PeerId& peer)> on_connected;
  /// Its identify has arrived or failed, or it has pushed a new one. Its addresses are in the book
  /// by now.
  std::function<void(const PeerInfo& peer)> on_identified;
  /// Its last connection is gone. This comes before the errors of that connection's streams.
  std::function<void(const PeerId& peer, Disconnect how)> on_disconnected;
  /// Host::addresses() has changed.
  Task on_addresses_changed;
  /// Asked once in a dial by peer id, when the book has no address or all have failed. It must
  /// call `done` on the loop, at once or later, with whatever it found.
  std::function<void(const PeerId& peer, std::function<void(std::vector<Multiaddr>)> done)>
      find_addresses;
};

struct HostOptions {
  /// If not empty, peers are told these instead of the addresses that we listen on.
  std::vector<Multiaddr> announce;
  std::string agent = "hivekad";
  /// Whether to dial through relays, and accept connections that come through them.
  bool circuits = true;
  /// Whether to try to replace those connections with direct ones.
  bool punches_holes = true;
  /// A few of the protocols that we serve, which peers then know as soon as they are connected.
  std::vector<std::string> early_protocols;
  /// Without this, or without the hardware, it has only the cipher that stock peers have.
  bool offers_aes_gcm = true;
  ConnectionGater gater;
  Limits limits;
  Logger log;
  HostEvents events;
};

/// Bytes on secured TCP connections.
struct Traffic {
  std::uint64_t received = 0;
  std::uint64_t sent = 0;
};

/// A libp2p endpoint: TCP, Noise and yamux, with identify, its pushes, ping, relayed
/// connections and hole punching. Everything, including construction and destruction, happens on
/// the loop; see Loop::run(). Callbacks are never called from inside the call that was given them,
/// and they may close or destroy the host.
class Host {
 public:
  using Connected = std::function<void(Result<PeerId> peer)>;
  /// Takes a stream that a peer opened. Dropping it resets it.
  using Handler = std::function<void(Stream stream)>;
  /// See keep().
  using Keep = std::shared_ptr<const Task>;

  Host(Loop& loop, PrivateKey key, HostOptions options = {});
  /// Closes.
  ~Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  const PeerId& id() const;
  AddressBook& address_book();
  const ConnectionGater& gater() const;

  /// Binds at once, and returns the address with its real port. A port that is taken is a
  /// `local_failure`, and an address that is not TCP is `unsupported`.
  Result<Multiaddr> listen(const Multiaddr& address);
  /// What peers are told, with wildcards expanded and without our id.
  const std::vector<Multiaddr>& addresses() const;
  OwnAddresses& own_addresses();

  /// Reaches whoever is at the address, which must be the peer in its /p2p part if it has one.
  /// It succeeds once identify is over, so that peer() tells the protocols. A connection to that
  /// peer is reused. Dialling ourselves is an `invalid_argument`. If the handshake has told that
  /// the peer serves the protocol `enough`, it does not wait for identify.
  void connect(const Multiaddr& address, const Connected& done, std::string_view enough = {});
  /// The same, through the address book.
  void connect(const PeerId& peer, const Connected& done, std::string_view enough = {});
  /// Closes the peer's connections at the end of the turn.
  void disconnect(const PeerId& peer);
  /// Pings each connection to the peer, and closes those on which nothing comes in that time.
  void disconnect_if_silent(const PeerId& peer, Duration timeout);
  /// While the handle lives, the peer's direct connections are neither evicted nor timed out, and
  /// `lost` is called if the last of them ends. Null if there is none.
  Keep keep(const PeerId& peer, Task lost);

  /// Returns a stream that can be written to at once, and dials if need be. Every failure comes
  /// through its on_error. It has no deadline but the dial's: drop the stream to give up.
  Stream open(const PeerId& peer, std::string_view protocol, StreamEvents events = {});

  /// Serves a protocol and lists it in identify. It refuses a name that has a handler.
  Result<> add_handler(std::string protocol, Handler handler);
  /// Streams that are open stay open.
  void remove_handler(std::string_view protocol);

  /// One round trip of libp2p's ping, not counting the dial.
  void ping(const PeerId& peer, Duration timeout, std::function<void(Result<Duration>)> done);

  /// Null unless the peer is connected. Valid until the current callback returns.
  const PeerInfo* peer(const PeerId& peer) const;
  std::vector<PeerId> peers() const;
  std::size_t connection_count() const;
  Traffic traffic() const;
  /// As Connection::bytes_moved, for the connection that new streams use. Zero if there is none.
  std::uint64_t bytes_moved(const PeerId& peer) const;

  /// Bytes that wait to be sent, on all connections together.
  std::size_t queued_bytes() const;
  /// Closes the connections on which much is waiting, and has not grown less for that long.
  void close_stalled(Duration grace_period);

  /// Sends what the sockets will take, says goodbye, and fails all that is pending as `cancelled`
  /// before it returns. No socket or timer is left, and later calls fail the same way.
  void close();

 private:
  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace hivekad::net
