#include "dht/dht.hpp"

#include <utility>

namespace hivekad::dht {

Dht::Dht(Config config, Environment& environment, Store& store, Observer observer)
    : context_(std::move(config), environment, store),
      observer_(std::move(observer)),
      gate_(context_.config),
      contacts_(context_, std::bind_front(&Dht::on_change, this)),
      requests_(context_, contacts_),
      watchers_(context_, std::bind_front(&Dht::push, this)),
      server_(context_, contacts_, gate_, watchers_),
      searches_(context_, contacts_, requests_, server_, gate_),
      refresher_(searches_),
      joiner_(searches_, [this] { refresher_.on_explored(); }),
      prober_(context_, contacts_, requests_),
      repairer_(searches_),
      reclaimer_(context_),
      leases_(searches_),
      watches_(searches_, joiner_) {}

void Dht::start(const std::vector<PeerId>& old_peers) {
  prober_.start();
  reclaimer_.start();
  joiner_.start(old_peers);
}

void Dht::leave(std::span<const PeerId> peers_to_tell, std::function<void()> done) {
  const Error stopped{ErrorCode::cancelled, "the node has stopped"};
  is_leaving_ = true;
  refresher_.stop();
  prober_.stop();
  leases_.stop();
  watches_.drop_all();
  joiner_.stop(stopped);
  searches_.abort_all(stopped);
  if (!std::exchange(context_.holds_records, false)) return done();
  for (const PeerId& peer : peers_to_tell) requests_.send(peer, Ping{}, {});
  repairer_.hand_over(std::move(done));
}

void Dht::set_holding(bool holds_records, std::span<const PeerId> peers_to_tell) {
  if (is_leaving_ || context_.config.client_only) return;
  if (std::exchange(context_.holds_records, holds_records) == holds_records) return;
  // Every request says whether its sender holds records, so any will do.
  for (const PeerId& peer : peers_to_tell) requests_.send(peer, Ping{}, {});
  holds_records ? refresher_.start_over() : repairer_.hand_over([] {});
}

Reply Dht::serve(const PeerId& from, Request request, std::size_t reply_bytes) {
  const Instant began = context_.environment.now();
  contacts_.heard(from, request.sender);
  if (const auto* put = std::get_if<Put>(&request.body)) repairer_.on_received(from, *put);
  Reply reply{context_.sender(), server_.serve(from, std::move(request.body), reply_bytes)};
  if (const auto* put = std::get_if<PutReply>(&reply.body)) {
    for (const auto& [nearest, receipt] : put->answers) {
      ++context_.metrics.verdicts.at(static_cast<std::size_t>(receipt.verdict));
    }
  }
  context_.metrics_of(reply.body.index()).served.add(context_.environment.now() - began);
  return reply;
}

void Dht::on_broken_connection(const PeerId& peer) {
  const auto place = contacts_.table().place_of(peer);
  if (place == Contacts::Table::Place::member) prober_.probe(peer);
  if (place == Contacts::Table::Place::replacement) contacts_.heard(peer, Sender{});
}

bool Dht::push(const PeerId& to, const Notice& notice) {
  if (to != context_.self.peer) return context_.environment.push(to, notice);
  watches_.on_notice(to, notice);
  return true;
}

void Dht::on_change(const Contact& contact, Contacts::Change change) {
  if (change == Contacts::Change::joined) refresher_.on_joined(contact);
  if (change == Contacts::Change::left) joiner_.on_left(contact.peer);
  repairer_.on_change(contact.id);
  if (is_leaving_) return;

  if (change == Contacts::Change::joined) ++context_.metrics.peers_joined;
  if (change == Contacts::Change::left) ++context_.metrics.peers_left;
  const std::size_t peers = contacts_.table().size();
  if (change == Contacts::Change::joined && peers == 1) {
    news_.tell(LogLevel::info, "in a swarm: met " + contact.peer.to_string());
  } else if (peers == 0) {
    news_.tell(is_healthy() ? LogLevel::info : LogLevel::warning, "no peers are left");
  }
  if (observer_) observer_(contact, change);
}

}  // namespace hivekad::dht
