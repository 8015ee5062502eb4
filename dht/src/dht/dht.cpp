#include "dht/dht.hpp"

#include <utility>

namespace hivekad::dht {

Dht::Dht(Config config, Environment& environment, Store& store, Observer observer)
    : context_(std::move(config), environment, store),
      observer_(std::move(observer)),
      filter_(context_.config),
      contacts_(context_, std::bind_front(&Dht::on_change, this)),
      requests_(context_, contacts_),
      watchers_(context_, std::bind_front(&Dht::push, this)),
      store_(context_, std::bind_front(&Dht::on_put, this)),
      server_(context_, contacts_, filter_, store_, watchers_),
      value_fetcher_(context_, contacts_, requests_, store_, server_),
      queries_(context_, contacts_, requests_, server_, store_, filter_),
      refresher_(queries_),
      joiner_(queries_,
              [this] {
                refresher_.on_explored();
                filler_.on_explored();
              }),
      liveness_(context_, contacts_, requests_),
      record_pusher_(context_, requests_, store_),
      releaser_(queries_, record_pusher_),
      replicator_(queries_, record_pusher_, std::bind_front(&Releaser::add, &releaser_)),
      filler_(queries_, value_fetcher_),
      hand_over_(queries_, record_pusher_),
      reclaimer_(context_, store_),
      leases_(queries_),
      watches_(queries_, joiner_) {
  queries_.is_whole_swarm = [this] { return joiner_.is_healthy() && !contacts_.misses_members(); };
  server_.is_releasing = std::bind_front(&Releaser::is_releasing, &releaser_);
}

void Dht::start(const std::vector<PeerId>& old_peers) {
  // A node that starts a swarm has all that there is.
  if (!context_.config.seeds.empty() || !old_peers.empty()) filler_.start_over();
  liveness_.start();
  reclaimer_.start();
  joiner_.start(old_peers);
}

void Dht::leave(std::vector<PeerId> peers_to_tell, std::function<void()> done) {
  const Error stopped{ErrorCode::cancelled, "the node has stopped"};
  is_leaving_ = true;
  refresher_.stop();
  replicator_.stop();
  releaser_.stop();
  filler_.stop();
  watches_.drop_all();
  joiner_.stop(stopped);
  queries_.abort_all(stopped);
  queries_.release();
  // First, so that our own copies are removed too.
  leases_.close_all([this, peers = std::move(peers_to_tell), done = std::move(done)] {
    filler_.stop();
    context_.phase = Phase::leaving;
    if (store_.has_records()) tell(peers);
    hand_over_.start(done);
  });
}

void Dht::say_goodbye(std::span<const PeerId> peers_to_tell) {
  if (std::exchange(context_.holds_records, false)) tell(peers_to_tell);
}

/// Every request says whether its sender holds records, and its phase, so any will do.
void Dht::tell(std::span<const PeerId> peers) {
  for (const PeerId& peer : peers) requests_.send(peer, Ping{}, {});
}

void Dht::set_holding(bool holds_records, std::span<const PeerId> peers_to_tell) {
  if (is_leaving_ || context_.config.client_only) return;
  if (std::exchange(context_.holds_records, holds_records) == holds_records) return;
  if (holds_records) {
    filler_.start_over();
    refresher_.start_over();
  } else {
    filler_.stop();
    replicator_.sweep_all();
  }
  tell(peers_to_tell);
}

void Dht::write(std::vector<Record> records, Duration timeout, WriteHandler done,
                const StorePlan& plan) {
  if (!leases_.empty() && plan.arrival == Arrival::write) {
    std::vector<Leases::Slot> slots;
    for (const Record& record : records) {
      if (auto slot = slot_of(record.subkey)) slots.emplace_back(record.key, std::move(*slot));
    }
    done = leases_.follow(slots, std::move(done));
  }
  store(queries_, std::move(records), plan, timeout, std::move(done));
}

void Dht::remove(const Id& key, const std::string& subkey, Duration timeout, WriteHandler done,
                 const std::stop_token& stop) {
  const auto slot = subkey == kNoSubkey ? std::nullopt : std::optional(slot_of(subkey).value());
  dht::remove(queries_, key, subkey, timeout, leases_.follow({{key, slot}}, std::move(done)), stop);
}

void Dht::serve(const PeerId& from, Request request, Server::Respond respond,
                std::size_t reply_bytes) {
  const Instant began = context_.environment.now();
  contacts_.heard(from, request.sender);
  auto& served = context_.metrics_of(request.body.index()).served;
  if (auto* put = std::get_if<Put>(&request.body)) {
    replicator_.on_received(from, *put);
    if (put->purpose == Put::Purpose::repair) filler_.on_repair();
    auto on_put = [this, began, &served, respond = std::move(respond)](Result<Reply> reply) {
      if (!reply) return respond(std::move(reply));
      for (const auto& [nearest, receipt] : std::get<PutReply>(reply->body).answers) {
        ++context_.metrics.verdicts.at(static_cast<std::size_t>(receipt.verdict));
      }
      served.add(context_.environment.now() - began);
      respond(std::move(reply));
    };
    if (!put->references.empty()) {
      return value_fetcher_.put(from, request.sender, std::move(*put), std::move(on_put));
    }
    return server_.put(from, request.sender, std::move(*put), std::move(on_put));
  }
  const auto* find = std::get_if<Find>(&request.body);
  if (find != nullptr && find->want == Find::Want::digest && find->keys.size() > 1) {
    filler_.on_repair();
  }
  Result<Reply> reply = find != nullptr ? server_.find(from, request.sender, *find, reply_bytes)
                                        : pong(from, request);
  served.add(context_.environment.now() - began);
  respond(std::move(reply));
}

Reply Dht::pong(const PeerId& from, const Request& ping) {
  const auto fill = std::get<Ping>(ping.body).fill;
  const auto& node_id = ping.sender.node_id;
  Pong body{context_.environment.unix_now()};
  if (fill && node_id) body.fill = replicator_.fill({*node_id, from}, *fill);
  return {context_.sender(), body};
}

std::string Dht::problem() const {
  return joiner_.is_healthy() ? store_.health().damage() : joiner_.failure().message;
}

void Dht::on_put(std::span<const Record> records, std::span<const Receipt> receipts) {
  releaser_.on_put(records);
  if (!is_leaving_) filler_.on_put(receipts);
  watchers_.on_put(records, receipts);
}

void Dht::on_broken_connection(const PeerId& peer) {
  const auto place = contacts_.table().place_of(peer);
  if (place == Contacts::Table::Place::member) liveness_.probe(peer);
  if (place == Contacts::Table::Place::replacement) contacts_.heard(peer, Sender{});
}

bool Dht::push(const PeerId& to, const Notification& notification) {
  if (to != context_.self.peer) return context_.environment.push(to, notification);
  watches_.on_notification(to, notification);
  return true;
}

void Dht::on_change(const Contact& contact, Contacts::Change change) {
  if (change == Contacts::Change::joined) refresher_.on_joined(contact);
  if (change == Contacts::Change::left) joiner_.on_left(contact.peer);
  replicator_.on_change(contact.id);
  if (is_leaving_) return;

  if (change == Contacts::Change::joined) ++context_.metrics.peers_joined;
  if (change == Contacts::Change::left) ++context_.metrics.peers_left;
  const std::size_t peers = contacts_.table().size();
  if (change == Contacts::Change::joined && peers == 1) {
    // A node that is filled has been in a swarm without us, as when a seed restarts empty.
    const Phase theirs = contacts_.table().find(contact.peer)->notes.phase;
    if (context_.phase == Phase::filling || theirs == Phase::filled) filler_.start_over();
    log_.tell(LogLevel::info, "in a swarm: met " + contact.peer.to_string());
  } else if (peers == 0) {
    const bool is_expected = joiner_.is_healthy() && contacts_.losses().empty();
    log_.tell(is_expected ? LogLevel::info : LogLevel::warning, "no peers are left");
  }
  if (observer_) observer_(contact, change);
}

}  // namespace hivekad::dht
