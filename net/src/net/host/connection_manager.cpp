#include "net/host/connection_manager.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>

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

ConnectionManager::ConnectionManager(Context& context)
    : context_(context), share_(context.limits.max_connections), sweep_(context.loop) {}

Connection& ConnectionManager::Peer::best() const {
  const auto direct = std::find_if(connections.rbegin(), connections.rend(),
                                   [](const auto& connection) { return !connection->relayed(); });
  return direct == connections.rend() ? *connections.back() : **direct;
}

void ConnectionManager::Peer::choose() const {
  info->remote_address = best().remote_address();
  info->link = best().link();
  info->is_punched = best().is_punched;
}

bool ConnectionManager::Peer::can_spare(const Connection& connection) const {
  const auto is_dropped = [](const auto& keep) { return keep.expired(); };
  return connection.idle() && (connection.relayed() || std::ranges::all_of(keeps, is_dropped));
}

Result<std::shared_ptr<Connection>> ConnectionManager::add(SecuredPipe pipe) {
  const PeerId id = pipe.secured.peer;
  if (auto room = make_room(id); !room) return room.error();
  if (context_.closed) return host_closed();
  if (!pipe.dialled.empty()) context_.book.set_dialled(id, pipe.dialled);

  Peer& peer = peers_[id];
  const bool first = !peer.info;
  if (first) {
    peer.info = std::make_shared<PeerInfo>(PeerInfo{.id = id});
    peer.info->identity.protocols = std::move(pipe.secured.early_protocols);
  }
  const Role role = pipe.secured.role;
  const bool has_circuit = std::ranges::any_of(peer.connections, &Connection::relayed);
  auto connection = std::make_shared<Connection>(
      context_, std::move(pipe), peer.info,
      [this](Connection& gone, Disconnect how, const Error& why) { remove(gone, how, why); });
  peer.connections.push_back(connection);
  if (!connection->relayed()) {
    connection->is_punched = has_circuit;
    // A connection through a punched hole does not show that strangers can dial us.
    if (connection->dialled().empty() && !has_circuit) peer.info->has_dialled_us = true;
    context_.addresses.note_connection(connection->local_address(), connection->remote_address());
  }
  peer.choose();
  share_.take();
  schedule_sweep();

  const auto stream = std::make_shared<StreamState>(context_, id, kIdentifyProtocol);
  connection->attach(stream);
  ask_identity(context_.loop, Stream(stream), context_.limits.handshake_timeout,
               [this, weak = std::weak_ptr(connection)](Result<IdentifyInfo> identity) {
                 const auto asked = weak.lock();
                 if (!asked || asked->closed()) return;
                 if (identity) asked->observed_address = identity->observed_address;
                 identified(asked->peer(), asked->link(), std::move(identity));
               });
  if (connection->is_punched) {
    for (const auto& other : peer.connections) {
      if (other->relayed()) other->move_waiting_streams_to(*connection);
    }
  }
  context_.tell(context_.on_connection, connection, role);
  if (first) context_.tell(context_.events.on_connected, id);
  return connection;
}

Result<> ConnectionManager::make_room(const PeerId& peer) {
  const auto found = peers_.find(peer);
  if (found != peers_.end() && found->second.connections.size() >= kMaxConnectionsOfPeer) {
    hang_up(*found->second.connections.front(), "the peer has newer ones");
  }
  share_descriptors();
  if (size() < context_.limits.max_connections || evict_one()) return {};
  return fail(ErrorCode::refused, "{} connections are over max_connections, {}, and none is idle",
              size() + 1, context_.limits.max_connections);
}

void ConnectionManager::share_descriptors() {
  while (const auto unused_for = share_.give_up_after()) {
    if (!evict_one(*unused_for)) return;
  }
}

void ConnectionManager::pushed(const PeerId& peer, IdentifyInfo identity, Link link) {
  const auto found = peers_.find(peer);
  if (found == peers_.end()) return;
  const auto info = found->second.info;
  // A push may leave out what has not changed. One that lists protocols is taken to be whole, or
  // a peer could never withdraw its last address.
  const IdentifyInfo& old = info->identity;
  if (identity.protocols.empty()) {
    identity.protocols = old.protocols;
    if (identity.listen_addresses.empty()) identity.listen_addresses = old.listen_addresses;
  }
  if (identity.agent.empty()) identity.agent = old.agent;
  if (identity.observed_address.empty()) identity.observed_address = old.observed_address;
  identified(*info, link, std::move(identity));
}

Host::Keep ConnectionManager::keep(const PeerId& peer, Task lost) {
  const auto found = peers_.find(peer);
  if (found == peers_.end() || found->second.best().relayed()) return nullptr;
  auto keep = std::make_shared<const Task>(std::move(lost));
  std::erase_if(found->second.keeps, [](const auto& old) { return old.expired(); });
  found->second.keeps.push_back(keep);
  return keep;
}

void ConnectionManager::identified(PeerInfo& info, Link link, Result<IdentifyInfo> identity) {
  info.identified = true;
  if (identity) {
    info.identity = std::move(*identity);
    context_.book.set_own(info.id, info.identity.listen_addresses, link,
                          info.remote_address.is_circuit() ? Multiaddr() : info.remote_address);
  } else {
    context_.log(LogLevel::debug, "cannot identify {}: {}", info.remote_address.to_string(),
                 identity.error().message);
  }
  const auto waiting = std::exchange(peers_.at(info.id).waiting, {});
  context_.tell(context_.events.on_identified, info);
  notify(waiting, context_.closed ? Result<PeerId>(host_closed()) : info.id);
}

void ConnectionManager::when_identified(const PeerId& peer, const Host::Connected& done) {
  if (context_.closed) return done(host_closed());
  const auto found = peers_.find(peer);
  if (found == peers_.end()) {
    return done(fail(ErrorCode::unreachable, "lost the connection to {}", peer.to_string()));
  }
  if (found->second.info->identified) return done(peer);
  found->second.waiting.push_back(done);
}

void ConnectionManager::remove(Connection& connection, Disconnect how, const Error& why) {
  const PeerId id = connection.peer().id;
  Peer& peer = peers_.at(id);
  std::erase_if(peer.connections, [&](const auto& held) { return held.get() == &connection; });
  share_.give_back();
  if (size() == 0) sweep_.cancel();
  context_.log(LogLevel::debug, "{}", why.message);
  if (peer.connections.empty() || peer.best().relayed()) {
    for (const auto& keep : std::exchange(peer.keeps, {})) {
      if (context_.closed) break;
      context_.loop.defer([keep] {
        if (const auto lost = keep.lock()) (*lost)();
      });
    }
  }
  if (!peer.connections.empty()) return peer.choose();
  const auto waiting = std::move(peer.waiting);
  peers_.erase(id);
  context_.tell(context_.events.on_disconnected, id, how);
  notify(waiting, why);
}

void ConnectionManager::notify(const std::vector<Host::Connected>& waiting,
                               const Result<PeerId>& outcome) {
  for (const auto& done : waiting) context_.loop.catch_bugs([&] { done(outcome); });
}

Connection* ConnectionManager::find(const PeerId& peer) const {
  const auto found = peers_.find(peer);
  return found == peers_.end() ? nullptr : &found->second.best();
}

Connection* ConnectionManager::find_dialled(const Multiaddr& address) const {
  if (address.empty()) return nullptr;
  for (const auto& [id, peer] : peers_) {
    for (const auto& connection : peer.connections) {
      if (connection->dialled() == address) return connection.get();
    }
  }
  return nullptr;
}

std::vector<PeerId> ConnectionManager::peers() const {
  std::vector<PeerId> ids;
  ids.reserve(peers_.size());
  for (const auto& [id, peer] : peers_) ids.push_back(id);
  return ids;
}

bool ConnectionManager::evict_one(Duration unused_for) {
  // A scan costs less than the handshake that led to it, and spares each message a list update.
  Connection* oldest = nullptr;
  for (const auto& [id, peer] : peers_) {
    for (const auto& connection : peer.connections) {
      if (oldest != nullptr && oldest->last_used() <= connection->last_used()) continue;
      if (peer.can_spare(*connection)) oldest = connection.get();
    }
  }
  if (oldest == nullptr || Clock::now() - oldest->last_used() < unused_for) return false;
  hang_up(*oldest, "it was idle and another needed its place");
  return true;
}

void ConnectionManager::close_stalled(Duration grace_period) {
  const auto is_stalled = [&](const Peer& /*peer*/, const Connection& connection) {
    return connection.backlog().is_stalled(grace_period);
  };
  for (const auto& connection : connections_that(is_stalled)) {
    hang_up(*connection, "the peer did not read, and memory was short");
  }
}

std::vector<std::shared_ptr<Connection>> ConnectionManager::connections_that(
    const std::function<bool(const Peer&, const Connection&)>& match) const {
  std::vector<std::shared_ptr<Connection>> matching;
  for (const auto& [id, peer] : peers_) {
    for (const auto& connection : peer.connections) {
      if (match(peer, *connection)) matching.push_back(connection);
    }
  }
  return matching;
}

void ConnectionManager::disconnect(const PeerId& peer, const Error& why) {
  while (Connection* connection = find(peer)) connection->close(Disconnect::closed_by_us, why);
}

void ConnectionManager::close_if_silent(const PeerId& peer, Duration timeout) {
  const auto found = peers_.find(peer);
  if (found == peers_.end()) return;
  for (const auto& connection : found->second.connections) connection->close_if_silent(timeout);
}

void ConnectionManager::close() {
  // Relayed connections say goodbye first, while those that carry them are still there.
  for (const PeerId& id : peers()) {
    if (const Connection* best = find(id); best != nullptr && best->relayed()) {
      disconnect(id, host_closed());
    }
  }
  while (!peers_.empty()) disconnect(PeerId(peers_.begin()->first), host_closed());
}

void ConnectionManager::schedule_sweep() {
  if (sweep_.pending() || size() == 0) return;
  sweep_.start(context_.limits.idle_timeout / kSweepsInIdleTimeout, [this] { sweep(); });
}

void ConnectionManager::sweep() {
  schedule_sweep();
  share_descriptors();
  const auto now = Clock::now();
  const auto is_unused = [&](const Peer& peer, const Connection& connection) {
    return now - connection.last_used() >= context_.limits.idle_timeout &&
           peer.can_spare(connection);
  };
  for (const auto& connection : connections_that(is_unused)) {
    if (connection->idle()) hang_up(*connection, "it was idle");
  }
}

}  // namespace hivekad::net
