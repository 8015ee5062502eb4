#include "net/host/pool.hpp"

#include <utility>

#include "core/errors.hpp"
#include "net/host/services.hpp"
#include "net/host/stream_state.hpp"
#include "net/wire/identify.hpp"

namespace hivekad::net {
namespace {

/// Simultaneous dials and restarts make a few. More would let one peer evict all the others.
constexpr std::size_t kMaxConnectionsOfPeer = 4;
constexpr int kSweepsInIdleTimeout = 4;

void hang_up(Connection& connection, std::string_view why) {
  connection.close(Disconnect::closed_by_us,
                   fail(ErrorCode::unreachable, "we closed the connection to {}: {}",
                        connection.remote_address().to_string(), why));
}

}  // namespace

Result<std::shared_ptr<Connection>> Pool::add(SecuredPipe pipe) {
  const PeerId id = pipe.secured.peer;
  if (auto room = make_room(id); !room) return room.error();
  if (context_.closed) return host_closed();
  if (!pipe.dialled.empty()) context_.book.set_dialled(id, pipe.dialled);

  Peer& peer = peers_[id];
  const bool first = !peer.info;
  if (first) peer.info = std::make_shared<PeerInfo>(PeerInfo{.id = id});
  auto connection = std::make_shared<Connection>(
      context_, std::move(pipe), peer.info,
      [this](Connection& gone, Disconnect how, const Error& why) { remove(gone, how, why); });
  peer.connections.push_back(connection);
  peer.info->remote_address = connection->remote_address();
  peer.info->link = connection->link();
  ++size_;
  schedule_sweep();

  const auto stream = std::make_shared<StreamState>(context_, id, kIdentifyProtocol);
  connection->attach(stream);
  ask_identity(context_.loop, Stream(stream), context_.limits.handshake_timeout,
               [this, weak = std::weak_ptr(connection)](Result<Identity> identity) {
                 const auto asked = weak.lock();
                 if (asked && !asked->closed()) identified(*asked, std::move(identity));
               });
  if (first) context_.tell(context_.events.on_connected, id);
  return connection;
}

Result<> Pool::make_room(const PeerId& peer) {
  const auto found = peers_.find(peer);
  if (found != peers_.end() && found->second.connections.size() >= kMaxConnectionsOfPeer) {
    hang_up(*found->second.connections.front(), "the peer has newer ones");
  }
  if (size_ < context_.limits.max_connections || evict_one()) return {};
  return fail(ErrorCode::refused, "{} connections are over max_connections, {}, and none is idle",
              size_ + 1, context_.limits.max_connections);
}

void Pool::identified(Connection& connection, Result<Identity> identity) {
  PeerInfo& info = connection.peer();
  info.identified = true;
  if (identity) {
    info.identity = std::move(*identity);
    context_.book.set_own(info.id, info.identity.listen_addresses, connection.link());
  } else {
    context_.log(LogLevel::debug, "cannot identify {}: {}", connection.remote_address().to_string(),
                 identity.error().message);
  }
  const auto waiting = std::exchange(peers_.at(info.id).waiting, {});
  context_.tell(context_.events.on_identified, info);
  notify(waiting, context_.closed ? Result<PeerId>(host_closed()) : info.id);
}

void Pool::when_identified(const PeerId& peer, const Host::Connected& done) {
  if (context_.closed) return done(host_closed());
  const auto found = peers_.find(peer);
  if (found == peers_.end()) {
    return done(fail(ErrorCode::unreachable, "lost the connection to {}", peer.to_string()));
  }
  if (found->second.info->identified) return done(peer);
  found->second.waiting.push_back(done);
}

void Pool::remove(Connection& connection, Disconnect how, const Error& why) {
  const PeerId id = connection.peer().id;
  Peer& peer = peers_.at(id);
  std::erase_if(peer.connections, [&](const auto& held) { return held.get() == &connection; });
  if (--size_ == 0) sweep_.cancel();
  const auto log = [&] { context_.log(LogLevel::debug, "{}", why.message); };
  if (!peer.connections.empty()) {
    peer.info->remote_address = peer.connections.back()->remote_address();
    peer.info->link = peer.connections.back()->link();
    context_.loop.guard(log);
    return;
  }
  const auto waiting = std::move(peer.waiting);
  peers_.erase(id);
  context_.loop.guard(log);
  context_.tell(context_.events.on_disconnected, id, how);
  notify(waiting, why);
}

void Pool::notify(const std::vector<Host::Connected>& waiting, const Result<PeerId>& outcome) {
  for (const auto& done : waiting) context_.loop.guard([&] { done(outcome); });
}

Connection* Pool::find(const PeerId& peer) const {
  const auto found = peers_.find(peer);
  return found == peers_.end() ? nullptr : found->second.connections.back().get();
}

Connection* Pool::find_dialled(const Multiaddr& address) const {
  if (address.empty()) return nullptr;
  for (const auto& [id, peer] : peers_) {
    for (const auto& connection : peer.connections) {
      if (connection->dialled() == address) return connection.get();
    }
  }
  return nullptr;
}

std::vector<PeerId> Pool::peers() const {
  std::vector<PeerId> ids;
  ids.reserve(peers_.size());
  for (const auto& [id, peer] : peers_) ids.push_back(id);
  return ids;
}

bool Pool::evict_one() {
  // A scan costs less than the handshake that led to it, and spares each message a list update.
  Connection* oldest = nullptr;
  for (const auto& [id, peer] : peers_) {
    for (const auto& connection : peer.connections) {
      if (oldest != nullptr && oldest->last_used() <= connection->last_used()) continue;
      if (connection->idle()) oldest = connection.get();
    }
  }
  if (oldest != nullptr) hang_up(*oldest, "it was idle and another needed its place");
  return oldest != nullptr;
}

void Pool::disconnect(const PeerId& peer, const Error& why) {
  while (Connection* connection = find(peer)) connection->close(Disconnect::closed_by_us, why);
}

void Pool::close() {
  while (!peers_.empty()) disconnect(PeerId(peers_.begin()->first), host_closed());
}

void Pool::schedule_sweep() {
  if (sweep_.pending() || size_ == 0) return;
  sweep_.start(context_.limits.idle_timeout / kSweepsInIdleTimeout, [this] { sweep(); });
}

void Pool::sweep() {
  schedule_sweep();
  const auto now = Clock::now();
  std::vector<std::shared_ptr<Connection>> unused;
  for (const auto& [id, peer] : peers_) {
    for (const auto& connection : peer.connections) {
      if (now - connection->last_used() >= context_.limits.idle_timeout) {
        unused.push_back(connection);
      }
    }
  }
  for (const auto& connection : unused) {
    if (connection->idle()) hang_up(*connection, "it was idle");
  }
}

}  // namespace hivekad::net
