#include "node/runtime.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <hivekad/errors.hpp>

#include "dht/wire/native.hpp"
#include "net/rpc/operation.hpp"
#include "node/listening.hpp"

namespace hivekad::node {

Result<std::unique_ptr<Runtime>> Runtime::start(net::Loop& loop, Setup setup) {
  const Logger log = setup.dht.log;
  const Duration seed_retry = setup.dht.seed_retry;
  auto runtime = std::make_unique<Runtime>(loop, setup);
  const auto listening = listen(runtime->host_, setup.listen, setup.folder, log);
  if (!listening) return listening.error();
  runtime->reachability_.start(runtime->router_);
  if (setup.is_transport_only) {
    runtime->seed_dialler_.emplace(loop, runtime->host_, runtime->network_, setup.seeds.size(),
                                   seed_retry);
  }
  runtime->dht_.start(setup.is_transport_only ? std::vector<PeerId>()
                                              : runtime->saved_peers_.peers());
  return runtime;
}

Runtime::Runtime(net::Loop& loop, Setup& setup)
    : loop_(loop),
      log_(setup.dht.log),
      folder_(setup.folder),
      may_listen_everywhere_(setup.may_listen_everywhere),
      store_(std::move(setup.store)),
      host_(loop, setup.identity, host_options(setup)),
      budget_(loop, host_, setup.limits.max_buffered_bytes, setup.dht.request_timeout,
              [this] { return dht_.unwritten_bytes(); }),
      router_(loop, host_),
      pipeline_(loop, host_),
      saved_peers_(loop, host_.address_book(), setup.folder, setup.dht.log),
      network_(loop, host_, router_, dht_, budget_, setup, [this] { on_remote_swarm(); }),
      dht_(std::move(setup.dht), network_, *store_, std::bind_front(&Runtime::on_contact, this)),
      reachability_(loop, host_, std::move(setup.reachability),
                    [this](bool holds) { dht_.set_holding(holds, network_.native_peers()); }),
      leave_deadline_(loop) {
  for (Validator& validator : setup.validators) validators_.add(std::move(validator));
  dht_.add_validator([this](const Record& record) { return validators_.check(record); });
  host_.address_book().pin_if([this](const PeerId& peer) {
    return dht_.contacts().is_wanted(peer) || network_.is_wanted(peer) ||
           saved_peers_.contains(peer);
  });
}

Runtime::~Runtime() {
  reachability_.stop();
  network_.close();
}

void Runtime::join(Duration timeout, Callback<Result<>> done) {
  if (!seed_dialler_) return dht_.join(timeout, std::move(done));
  const auto joining = net::Operation<void>::begin(loop_, timeout, {}, &pending_, std::move(done));
  joining->describe_wait = [] { return "with no answer from a seed"; };
  seed_dialler_->join(net::finisher_of(joining));
}

void Runtime::leave(Duration timeout, std::function<void()> done) {
  const auto end_after = [this, done = std::move(done)](Duration delay) {
    // Through the timer, so that `done` runs outside the DHT and may destroy it.
    leave_by_ = std::min(leave_by_, deadline_after(net::Clock::now(), delay));
    leave_deadline_.start_at(leave_by_, done);
  };
  const bool was_leaving = is_leaving();
  end_after(timeout);
  if (was_leaving) return;
  pending_.abort_all(node_stopped());
  saved_peers_.flush();
  dht_.leave(network_.native_peers(), [this, end_after] {
    has_handed_over_ = true;
    end_after({});
  });
}

StopResult Runtime::say_goodbye() {
  if (!is_leaving()) leave({}, [] {});
  dht_.say_goodbye(network_.native_peers());
  StopResult result{.records_left = dht_.hand_over().records_left()};
  if (result.records_left == 0 || dht_.hand_over().has_no_successor()) return result;
  const auto [code, why] = !has_handed_over_
                               ? std::pair(ErrorCode::timed_out, "the stop was cut short")
                           : dht_.contacts().table().size() == 0
                               ? std::pair(ErrorCode::unreachable, "no peer answered")
                               : std::pair(ErrorCode::refused, "no peer could take them");
  result.error = fail(code, "{} record{} not handed over: {}", result.records_left,
                      result.records_left == 1 ? " was" : "s were", why);
  log_(LogLevel::warning, "{}", result.error->message);
  return result;
}

void Runtime::watch_peers(std::function<bool()> check) {
  if (!check()) peer_watchers_.push_back(std::move(check));
}

std::vector<std::string> Runtime::addresses() const {
  std::vector<std::string> texts;
  for (const net::Multiaddr& address : host_.addresses()) {
    texts.push_back(address.with_peer(host_.id()).to_string());
  }
  return texts;
}

Status Runtime::status() const {
  const StoreUsage usage = store_->usage();
  return {.healthy = dht_.is_healthy(),
          .peers = dht_.contacts().table().size(),
          .records = usage.records,
          .bytes = usage.bytes,
          .answers_cut = network_.answers_cut(),
          .watches = dht_.subscriptions(),
          .replicas = dht_.replicas(),
          .connections = host_.connection_count(),
          .holds_records = dht_.sender().node_id.has_value(),
          .problem = dht_.problem(),
          .storage_problem = dht_.storage_problem(),
          .max_bytes = usage.max_bytes,
          .is_filling = dht_.sender().node_id && dht_.sender().phase == dht::Phase::filling};
}

Metrics Runtime::metrics() const {
  Metrics metrics = dht_.metrics();
  metrics.internal_errors = loop_.bugs();
  metrics.bytes_received = host_.traffic().received;
  metrics.bytes_sent = host_.traffic().sent;
  return metrics;
}

Peer Runtime::describe(const dht::Contact& contact) {
  if (contact.peer == host_.id()) return {contact.peer, contact.id, addresses()};
  Peer peer{contact.peer, contact.id};
  for (const net::Multiaddr& address : host_.address_book().addresses(contact.peer)) {
    peer.addresses.push_back(address.with_peer(contact.peer).to_string());
  }
  if (const net::PeerInfo* info = host_.peer(contact.peer)) {
    peer.connected = true;
    peer.software = printable(info->identity.agent, kMaxSoftwareBytes);
  }
  if (const auto* row = dht_.contacts().table().find(contact.peer)) {
    if (row->notes.round_trips.known()) peer.round_trip = row->notes.round_trips.mean();
    peer.silent_for = net::Clock::now() - row->notes.last_heard;
  }
  if (const auto sent = dht_.requests().overdue_since(contact.peer)) {
    peer.unanswered_for = net::Clock::now() - *sent;
  }
  return peer;
}

std::vector<Connection> Runtime::connections() const {
  std::vector<Connection> connections;
  for (const PeerId& id : host_.peers()) {
    const net::PeerInfo& peer = *host_.peer(id);
    connections.push_back({id, peer.remote_address.to_string(), path_to(peer)});
  }
  std::ranges::sort(connections, {}, &Connection::peer_id);
  return connections;
}

net::HostOptions Runtime::host_options(const Setup& setup) {
  net::HostOptions options = setup.host;
  if (!setup.is_transport_only) {
    options.early_protocols = {std::string(dht::native::kProtocol),
                               std::string(dht::native::kBulkProtocol)};
  }
  options.early_protocols.emplace_back(net::kPipelineProtocol);
  options.events.on_addresses_changed = [this] {
    reachability_.on_addresses_changed();
    network_.on_addresses_changed();
  };
  options.events.on_identified = [this](const net::PeerInfo& peer) {
    network_.on_identified(peer);
    reachability_.on_identified(peer);
    for (auto& check : std::exchange(peer_watchers_, {})) watch_peers(std::move(check));
    if (saved_peers_.contains(peer.id)) saved_peers_.save_soon();
  };
  options.events.on_disconnected = [this](const PeerId& peer, net::Disconnect how) {
    network_.on_disconnected(peer, how);
  };
  options.events.find_addresses = [this](const PeerId& peer, net::PeerRouting::Found done) {
    network_.find_addresses(peer, std::move(done));
  };
  return options;
}

void Runtime::on_remote_swarm() {
  if (may_listen_everywhere_) {
    const auto listening = listen(host_, everywhere(), folder_, log_);
    listening
        ? log_(LogLevel::info, "listening on all interfaces, since the swarm is on other machines")
        : log_(LogLevel::warning, "{}", listening.error().message);
  }
  reachability_.on_remote_swarm();
}

void Runtime::on_contact(const dht::Contact& contact, dht::Contacts::Change change) {
  if (change != dht::Contacts::Change::joined) return;
  saved_peers_.add(contact.peer, [this](const PeerId& peer) {
    return dht_.contacts().table().find(peer) != nullptr;
  });
}

}  // namespace hivekad::node
