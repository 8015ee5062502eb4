#include "net/host.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include <hivekad/errors.hpp>

#include "net/host/acceptor.hpp"
#include "net/host/connection_manager.hpp"
#include "net/host/dialler.hpp"
#include "net/host/services.hpp"
#include "net/host/stream_state.hpp"
#include "net/nat/hole_puncher.hpp"
#include "net/relay/circuit.hpp"
#include "net/relay/messages.hpp"
#include "net/wire/identify.hpp"

namespace hivekad::net {
namespace {

bool is_protocol_name(std::string_view name) {
  return !name.empty() && name.size() <= kLongestProtocolName && name != "na";
}

Error bad_protocol_name(std::string_view name) {
  return fail(ErrorCode::invalid_argument,
              "'{}' cannot name a protocol: a name has 1 to {} bytes and is not 'na'",
              printable(name, 40), kLongestProtocolName);
}

}  // namespace

class Host::Impl {
 public:
  Impl(Loop& loop, const PrivateKey& key, const HostOptions& options)
      : agent(options.agent),
        context(loop, key, options, [this] { addresses_changed(); }),
        connections(context),
        dialler(context, connections),
        acceptor(context, connections, dialler),
        puncher_(context, connections, dialler),
        tell_addresses_(loop, [this] { context.tell(context.events.on_addresses_changed); }),
        run_later_(loop, [this] { run_later(); }),
        push_(loop, [this] { push_identity(); }) {
    context.handlers.emplace(kPingProtocol, answer_pings);
    context.handlers.emplace(kIdentifyProtocol,
                             [this](Stream stream) { send_identity(std::move(stream)); });
    context.handlers.emplace(kIdentifyPushProtocol,
                             [this](Stream stream) { take_push(std::move(stream)); });
    if (!context.circuits) return;
    context.open_hop = [this](const Multiaddr& relay) { return open_hop(relay); };
    context.handlers.emplace(kStopProtocol, [this](Stream stream) {
      accept_circuit(context.loop, std::move(stream),
                     [this](std::unique_ptr<Pipe> pipe) { acceptor.accept(std::move(pipe)); });
    });
    if (!options.punches_holes) return;
    context.on_connection = std::bind_front(&HolePuncher::on_connection, &puncher_);
    context.handlers.emplace(kHolePunchProtocol, std::bind_front(&HolePuncher::answer, &puncher_));
  }

  /// Runs the task at the end of the turn, or when the host closes.
  void later(Task task) {
    later_.push_back(std::move(task));
    run_later_.schedule();
  }

  template <class Target>
  void connect(const Target& target, const Connected& done, std::string_view enough) {
    const auto go_on = [this, done, enough = std::string(enough)](const PeerId& peer) {
      const Connection* connection = enough.empty() ? nullptr : connections.find(peer);
      if (connection != nullptr && connection->peer().supports(enough)) return done(peer);
      connections.when_identified(peer, done);
    };
    if (const Connection* existing = find(target)) {
      return later([go_on, peer = existing->peer().id] { go_on(peer); });
    }
    const auto started = dialler.dial(target, [done, go_on](const Dialler::Outcome& connection) {
      connection ? go_on((*connection)->peer().id) : done(connection.error());
    });
    if (!started) later([done, error = started.error()] { done(error); });
  }

  /// `target` is dialled if the peer is not connected.
  template <class Target>
  Result<> attach(const PeerId& peer, const Target& target,
                  const std::shared_ptr<StreamState>& stream) {
    if (context.closed) return host_closed();
    if (Connection* connection = connections.find(peer)) {
      connection->attach(stream);
      return {};
    }
    return dialler.dial(target, [stream](const Dialler::Outcome& connection) {
      connection ? (*connection)->attach(stream) : stream->fail(connection.error());
    });
  }

  /// Connected peers are told at the end of the turn, once for all of its changes.
  void identity_changed() { push_.schedule(); }

  void close() {
    context.closed = true;
    context.addresses.close();
    puncher_.close();
    acceptor.close();
    dialler.close();
    connections.close();
    run_later();
  }

  void drop_callbacks() {
    later_.clear();
    context.handlers.clear();
  }

  const std::string agent;
  Context context;
  ConnectionManager connections;
  Dialler dialler;
  Acceptor acceptor;

 private:
  const Connection* find(const PeerId& peer) const { return connections.find(peer); }
  const Connection* find(const Multiaddr& address) const {
    const auto peer = address.peer();
    return peer ? connections.find(*peer) : connections.find_dialled(address);
  }

  void addresses_changed() {
    identity_changed();
    tell_addresses_.schedule();
  }

  void send_identity(Stream stream) const {
    IdentifyInfo identity{.agent = agent, .observed_address = stream.remote_address()};
    identity.listen_addresses =
        unpack_addresses(pack_addresses(context.addresses.all(), stream.link()));
    for (const auto& [name, handler] : context.handlers) identity.protocols.push_back(name);
    if (stream.write(encode_identity(identity, context.public_key))) stream.close();
  }

  void push_identity() {
    for (const PeerId& peer : connections.peers()) {
      Connection& connection = *connections.find(peer);
      // One that has not said yet whether it takes pushes may have our old answer already.
      if (connection.peer().identified && !connection.peer().supports(kIdentifyPushProtocol))
        continue;
      const auto stream = std::make_shared<StreamState>(context, peer, kIdentifyPushProtocol);
      connection.attach_first(stream);
      send_identity(Stream(stream));
    }
  }

  void take_push(Stream stream) {
    auto done = [this, peer = stream.peer(), link = stream.link()](Result<IdentifyInfo> identity) {
      if (identity) connections.pushed(peer, std::move(*identity), link);
    };
    ask_identity(context.loop, std::move(stream), context.limits.handshake_timeout,
                 std::move(done));
  }

  Stream open_hop(const Multiaddr& relay) {
    const auto stream = std::make_shared<StreamState>(context, *relay.peer(), kHopProtocol);
    if (auto attached = attach(*relay.peer(), relay, stream); !attached)
      stream->fail_later(attached.error());
    return Stream(stream);
  }

  void run_later() {
    // One at a time, so that a task which closes the host leaves the rest for close() to run.
    for (std::size_t left = later_.size(); left > 0 && !later_.empty(); --left) {
      const Task task = std::move(later_.front());
      later_.pop_front();
      context.loop.catch_bugs(task);
    }
  }

  HolePuncher puncher_;
  Deferred tell_addresses_;
  std::deque<Task> later_;
  Deferred run_later_;
  Deferred push_;
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): a key is a handle
Host::Host(Loop& loop, PrivateKey key, HostOptions options) {
  impl_ = std::make_shared<Impl>(loop, key, options);
  own_addresses().set_announced(std::move(options.announce));
}

Host::~Host() {
  Loop& loop = impl_->context.loop;
  loop.run([&] {
    // Our own code may be further up the stack, so its parts last to the end of the turn.
    loop.defer([impl = impl_] {});
    impl_->close();
    impl_->drop_callbacks();
    impl_.reset();
  });
}

void Host::close() {
  impl_->context.loop.run([impl = impl_] { impl->close(); });
}

const PeerId& Host::id() const {
  return impl_->context.id;
}

AddressBook& Host::address_book() {
  return impl_->context.book;
}

const ConnectionGater& Host::gater() const {
  return impl_->context.gater;
}

Result<Multiaddr> Host::listen(const Multiaddr& address) {
  auto bound = impl_->acceptor.listen(address);
  if (!bound) return bound;
  own_addresses().add_listener(*bound);
  return bound;
}

const std::vector<Multiaddr>& Host::addresses() const {
  return impl_->context.addresses.all();
}

OwnAddresses& Host::own_addresses() {
  return impl_->context.addresses;
}

void Host::connect(const Multiaddr& address, const Connected& done, std::string_view enough) {
  impl_->connect(address, done, enough);
}

void Host::connect(const PeerId& peer, const Connected& done, std::string_view enough) {
  impl_->connect(peer, done, enough);
}

void Host::disconnect(const PeerId& peer) {
  impl_->later([impl = impl_.get(), peer] {
    impl->connections.disconnect(
        peer, fail(ErrorCode::unreachable, "we closed the connection to {}", peer.to_string()));
  });
}

void Host::disconnect_if_silent(const PeerId& peer, Duration timeout) {
  impl_->connections.close_if_silent(peer, timeout);
}

Host::Keep Host::keep(const PeerId& peer, Task lost) {
  return impl_->connections.keep(peer, std::move(lost));
}

Stream Host::open(const PeerId& peer, std::string_view protocol, StreamEvents events) {
  const auto state = std::make_shared<StreamState>(impl_->context, peer, protocol);
  Stream stream(state);
  if (events.on_data || events.on_message || events.on_end || events.on_error || events.on_open ||
      events.on_drained) {
    stream.listen(std::move(events));
  }
  const Result<> attached =
      is_protocol_name(protocol) ? impl_->attach(peer, peer, state) : bad_protocol_name(protocol);
  if (!attached) state->fail_later(attached.error());
  return stream;
}

Result<> Host::add_handler(std::string protocol, Handler handler) {
  if (!is_protocol_name(protocol)) return bad_protocol_name(protocol);
  const auto [entry, added] = impl_->context.handlers.try_emplace(std::move(protocol));
  if (!added) {
    return fail(ErrorCode::invalid_argument, "'{}' has a handler already", printable(entry->first));
  }
  entry->second = std::move(handler);
  impl_->identity_changed();
  return {};
}

void Host::remove_handler(std::string_view protocol) {
  auto& handlers = impl_->context.handlers;
  const auto found = handlers.find(protocol);
  if (found == handlers.end()) return;
  handlers.erase(found);
  impl_->identity_changed();
}

void Host::ping(const PeerId& peer, Duration timeout, std::function<void(Result<Duration>)> done) {
  if (impl_->context.closed) return impl_->later([done] { done(host_closed()); });
  send_ping(impl_->context.loop, open(peer, kPingProtocol), timeout, std::move(done));
}

const PeerInfo* Host::peer(const PeerId& peer) const {
  const Connection* connection = impl_->connections.find(peer);
  return connection == nullptr ? nullptr : &connection->peer();
}

std::vector<PeerId> Host::peers() const {
  return impl_->connections.peers();
}

Traffic Host::traffic() const {
  return impl_->context.traffic;
}

std::uint64_t Host::bytes_moved(const PeerId& peer) const {
  const Connection* connection = impl_->connections.find(peer);
  return connection == nullptr ? 0 : connection->bytes_moved();
}

std::size_t Host::queued_bytes() const {
  return impl_->context.queued_bytes;
}

void Host::close_stalled(Duration grace_period) {
  impl_->later(
      [impl = impl_.get(), grace_period] { impl->connections.close_stalled(grace_period); });
}

std::size_t Host::connection_count() const {
  return impl_->connections.size();
}

}  // namespace hivekad::net
