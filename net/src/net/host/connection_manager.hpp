#pragma once

#include <cstddef>
#include <memory>
#include <unordered_map>
#include <vector>

#include "net/descriptor_share.hpp"
#include "net/host/connection.hpp"
#include "net/host/context.hpp"

namespace hivekad::net {

/// The open connections and what we know of their peers, within max_connections.
class ConnectionManager {
 public:
  explicit ConnectionManager(Context& context);
  ConnectionManager(const ConnectionManager&) = delete;
  ConnectionManager& operator=(const ConnectionManager&) = delete;

  /// Makes room, makes the connection, and asks the peer to identify itself.
  Result<std::shared_ptr<Connection>> add(SecuredPipe pipe);
  /// Calls `done` at once if identify is over or the peer is gone.
  void when_identified(const PeerId& peer, const Host::Connected& done);

  /// Takes what a peer says of itself unasked.
  void pushed(const PeerId& peer, IdentifyInfo identity, Link link);
  Host::Keep keep(const PeerId& peer, Task lost);

  /// The peer's newest connection, since an older one may lead to a process that has died. A direct
  /// one goes before a relayed one.
  Connection* find(const PeerId& peer) const;
  Connection* find_dialled(const Multiaddr& address) const;
  std::vector<PeerId> peers() const;
  std::size_t size() const { return share_.taken(); }

  /// Closes the least recently used idle connection. False if none is idle.
  bool evict_one(Duration unused_for = {});
  /// As Host::close_stalled.
  void close_stalled(Duration grace_period);
  void close_if_silent(const PeerId& peer, Duration timeout);
  void disconnect(const PeerId& peer, const Error& why);
  void close();

 private:
  struct Peer {
    std::shared_ptr<PeerInfo> info;
    std::vector<std::shared_ptr<Connection>> connections;  // oldest first
    std::vector<Host::Connected> waiting;                  // for identify
    std::vector<std::weak_ptr<const Task>> keeps;

    Connection& best() const;
    /// Brings `info` in line with best().
    void choose() const;
    bool can_spare(const Connection& connection) const;
  };

  Result<> make_room(const PeerId& peer);
  void identified(PeerInfo& info, Link link, Result<IdentifyInfo> identity);
  void remove(Connection& connection, Disconnect how, const Error& why);
  void notify(const std::vector<Host::Connected>& waiting, const Result<PeerId>& outcome);
  /// Shared, since closing one may close others.
  std::vector<std::shared_ptr<Connection>> connections_that(
      const std::function<bool(const Peer&, const Connection&)>& match) const;
  void share_descriptors();
  void schedule_sweep();
  void sweep();

  Context& context_;
  std::unordered_map<PeerId, Peer> peers_;
  DescriptorShare share_;
  Timer sweep_;
};

}  // namespace hivekad::net
