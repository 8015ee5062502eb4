#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

#include <hivekad/result.hpp>
#include <hivekad/time.hpp>

#include "dht/messages.hpp"

namespace hivekad::dht {

/// The DHT's only access to time, the network and other threads. A node implements it with sockets
/// and clocks, and the simulator with virtual ones. No method calls back into the DHT before it
/// returns.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual Instant now() const = 0;
  virtual UnixTime unix_now() const = 0;

  /// Asks for a call of Dht::wake at that time, in place of any asked for before.
  virtual void wake_at(Instant when) = 0;

  /// Runs `work` where it may wait for a disk, and then `done` as an event, unless the DHT is gone
  /// by then. The DHT has one such job under way at most.
  virtual void offload(std::function<void()> work, std::function<void()> done) = 0;

  /// Leads to Dht::on_reply or Dht::on_failure, or to nothing at all.
  virtual void send(const PeerId& to, RequestId id, const Request& request) = 0;

  /// Leads to Dht::on_notification at a peer that has sent us requests, or to nothing. Returns
  /// false if the peer is gone, or is so far behind that it was sent an overflow instead.
  virtual bool push(const PeerId& to, const Notification& notification) = 0;

  /// The request is no longer wanted. What has not been transferred for it yet may be spared.
  virtual void cancel(const PeerId& to, RequestId id) = 0;

  /// Whether the peer follows references, and a transfer to it really stops when it is cancelled.
  virtual bool knows_bulk(const PeerId& /*peer*/) const { return true; }

  /// A running count of the bytes that have come from the peer, and of ours that have reached it.
  virtual std::uint64_t bytes_moved(const PeerId& peer) const = 0;

  /// Whether any bytes have come from the peer since then, as they do during a long transfer.
  virtual bool has_heard(const PeerId& peer, Instant since) const = 0;

  /// All that was sent to the peer is given up. If it is silent, its connection may be dead.
  virtual void hang_up(const PeerId& peer, bool is_silent) = 0;

  /// A number for the public subnet that a peer has just spoken from, or 0 if it has none.
  virtual std::uint64_t subnet_of(const PeerId& /*peer*/) const { return 0; }

  /// Whether idle connections are being closed, so that most requests cost a handshake.
  virtual bool is_short_of_connections() const { return false; }

  /// False while meeting more of the swarm may yet change where this node listens.
  virtual bool has_settled_addresses() const { return true; }

  /// Connects to one of Config::seeds, and says who is there.
  virtual void dial_seed(std::size_t index, std::function<void(Result<PeerId>)> done) = 0;
};

}  // namespace hivekad::dht
