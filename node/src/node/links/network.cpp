#include "node/links/network.hpp"

#include <chrono>

#include "dht/wire/native.hpp"
#include "net/descriptor_share.hpp"
#include "node/links/book_addresses.hpp"

namespace hivekad::node {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstAdvertisement = 200ms;
/// As often as stock peers do it.
constexpr Duration kBetweenAdvertisements = 10min;
constexpr std::size_t kUsualRequestBytes = 256;

}  // namespace

Network::Network(net::Loop& loop, net::Host& host, net::Router& router, dht::Dht& dht,
                 net::MemoryBudget& budget, const Setup& setup, net::Task on_remote_swarm)
    : loop_(loop),
      host_(host),
      dht_(dht),
      seeds_(setup.seeds),
      request_timeout_(setup.dht.request_timeout),
      early_protocol_(setup.dht.client_only && !setup.is_transport_only ? dht::native::kProtocol
                                                                        : std::string_view()),
      may_listen_everywhere_(setup.may_listen_everywhere),
      stranger_options_(setup.host),
      wake_up_(loop),
      disk_thread_(loop),
      native_server_(loop, host, dht, budget, setup),
      native_sessions_(loop, host, native_protocol(dht::native::kProtocol)),
      bulk_requests_(loop, host, native_protocol(dht::native::kBulkProtocol)),
      peer_routing_(loop, host),
      next_advertisement_(loop),
      on_remote_swarm_(loop, std::move(on_remote_swarm)),
      is_identity_ours_(!setup.is_identity_from_file) {
  if (!setup.dht.client_only) stock_server_.emplace(loop, host, router, dht, budget, setup.dht.log);
  if (setup.serves_peer_routing) peer_routing_.serve();
}

net::SessionClient::Protocol Network::native_protocol(std::string_view name) {
  return {.name = name,
          .max_message_bytes = Limits::kLargestMessageBytes,
          .is_safe_to_repeat = true,
          .on_message = std::bind_front(&Network::on_native_message, this),
          .on_failure = std::bind_front(&Network::on_outcome, this),
          .on_stream_lost = std::bind_front(&dht::Dht::on_link_lost, &dht_)};
}

std::vector<PeerId> Network::native_peers() const {
  std::vector<PeerId> peers = host_.peers();
  std::erase_if(peers, [&](const PeerId& peer) {
    return !host_.peer(peer)->supports(dht::native::kProtocol);
  });
  return peers;
}

void Network::close() {
  is_closed_ = true;
  identity_checks_.clear();
  host_.close();
}

void Network::on_identified(const net::PeerInfo& peer) {
  peer_routing_.on_identified(peer);
  if (!peer.supports(net::kKadProtocol)) return;
  has_met_stock_peer_ = has_met_stock_peer_ || !peer.supports(dht::native::kProtocol);
  if (has_met_stock_peer_ || wants_finding_) be_findable();
}

void Network::be_findable() {
  wants_finding_ = true;
  if (host_.addresses().empty() || host_.connection_count() == 0) return;
  if (!next_advertisement_.pending())
    next_advertisement_.start(kFirstAdvertisement, [this] { advertise(); });
}

void Network::on_addresses_changed() {
  if (wants_finding_) be_findable();
}

void Network::on_disconnected(const PeerId& peer, net::Disconnect how) {
  peer_routing_.on_disconnected(peer, how);
  if (how == net::Disconnect::broken) dht_.on_broken_connection(peer);
}

void Network::find_addresses(const PeerId& peer, net::PeerRouting::Found done) {
  // Our own nodes pass addresses on with their contacts, so among them a contact whose addresses
  // fail is dead. A stock one may have moved, which is worth one search and not one for each retry.
  const bool is_for_dht = waiting_.contains(peer);
  const bool may_help = !is_for_dht || !host_.address_book().contains(peer) ||
                        (has_met_stock_peer_ && !dht_.contacts().has_failed(peer));
  if (!may_help || peer_routing_.is_asking(peer)) return done({});
  peer_routing_.find(peer, std::move(done));
}

void Network::advertise() {
  next_advertisement_.start(kBetweenAdvertisements, [this] { advertise(); });
  peer_routing_.advertise();
}

void Network::wake_at(Instant when) {
  wake_up_.start_at(when, [this] { dht_.wake(); });
}

void Network::send(const PeerId& to, dht::RequestId id, const dht::Request& request) {
  if (is_closed_) return;
  // Requests keep their order, so none may pass those that wait.
  if (!waiting_.contains(to)) {
    if (native_sessions_.has_session(to)) return send_native(to, id, request);
    const net::PeerInfo* peer = host_.peer(to);
    if (peer != nullptr && (peer->identified || peer->supports(early_protocol_)))
      return send_connected(to, id, request);
    host_.connect(to, std::bind_front(&Network::on_connected, this, to), early_protocol_);
  }
  waiting_[to].emplace_back(id, request);
}

void Network::note_whereabouts(const net::PeerInfo& peer) {
  if (has_remote_swarm_ || peer.link == net::Link::loopback) return;
  has_remote_swarm_ = true;
  on_remote_swarm_.schedule();
}

void Network::on_connected(const PeerId& peer, const Result<PeerId>& outcome) {
  const auto waiting = waiting_.extract(peer);
  if (!waiting) return;
  for (const auto& [id, request] : waiting.mapped()) {
    outcome ? send_connected(peer, id, request) : on_outcome(peer, id, outcome.error());
  }
}

void Network::send_connected(const PeerId& to, dht::RequestId id, const dht::Request& request) {
  const net::PeerInfo* peer = host_.peer(to);
  if (peer != nullptr) note_whereabouts(*peer);
  if (peer != nullptr && peer->supports(dht::native::kProtocol)) {
    return send_native(to, id, request);
  }
  if (const auto* put = std::get_if<dht::Put>(&request.body);
      put != nullptr && !put->references.empty()) {
    return loop_.defer(lifetime_.guard([this, to, id] {
      on_outcome(to, id, Error{ErrorCode::refused, "a stock peer cannot fetch values"});
    }));
  }
  // Not every stock peer lists its handlers: one that has just joined has not added them yet.
  stock_exchanges_.try_emplace(
      {to, id}, loop_, host_, to, request, request_timeout_ / 3,
      [this, to, id](Result<dht::Reply> reply) { on_stock_outcome(to, id, std::move(reply)); });
}

void Network::send_native(const PeerId& to, dht::RequestId id, const dht::Request& request) {
  std::string message;
  message.reserve(kUsualRequestBytes);
  dht::native::encode_request(message, id, request);
  const auto* find = std::get_if<dht::Find>(&request.body);
  const std::size_t reply_bytes = find != nullptr ? find->expected_bytes : 0;
  if (message.size() + reply_bytes >= dht::kBulkBytes && knows_bulk(to)) {
    return bulk_requests_.send(to, id, std::move(message), reply_bytes);
  }
  native_sessions_.send(to, id, std::move(message));
}

bool Network::knows_bulk(const PeerId& peer) const {
  const net::PeerInfo* info = host_.peer(peer);
  return info != nullptr && info->supports(dht::native::kBulkProtocol);
}

void Network::cancel(const PeerId& to, dht::RequestId id) {
  if (const auto waiting = waiting_.find(to); waiting != waiting_.end()) {
    std::erase_if(waiting->second, [id](const auto& request) { return request.first == id; });
  }
  native_sessions_.finish(to, id);
  bulk_requests_.finish(to, id);
  stock_exchanges_.erase({to, id});
}

Result<> Network::on_native_message(const PeerId& peer, net::Link link, std::string_view message) {
  BookAddresses addresses(host_.address_book(), link);
  auto incoming = dht::native::decode_reply(message, addresses);
  if (!incoming) return incoming.error();
  if (auto* notification = std::get_if<dht::Notification>(&*incoming))
    dht_.on_notification(peer, std::move(*notification));
  if (auto* answer = std::get_if<dht::native::IncomingReply>(&*incoming)) {
    native_sessions_.finish(peer, answer->id);
    bulk_requests_.finish(peer, answer->id);
    on_outcome(peer, answer->id, std::move(answer->reply));
  }
  return {};
}

void Network::on_outcome(const PeerId& peer, dht::RequestId id, Result<dht::Reply> reply) {
  if (id >= last_asked_) {
    if (const auto asker = asked_.extract({peer, id})) asker.mapped()(std::move(reply));
    return;
  }
  reply ? dht_.on_reply(peer, id, std::move(*reply)) : dht_.on_failure(peer, id, reply.error());
}

net::Task Network::ask(const PeerId& to, dht::Request::Body body, net::Received<dht::Reply> done) {
  const dht::RequestId id = --last_asked_;
  asked_[{to, id}] = std::move(done);
  send(to, id, {dht_.sender(), std::move(body)});
  return [this, to, id] {
    if (asked_.erase({to, id}) > 0) cancel(to, id);
  };
}

void Network::on_stock_outcome(const PeerId& peer, dht::RequestId id, Result<dht::Reply> reply) {
  stock_exchanges_.erase({peer, id});
  if (!reply) return on_outcome(peer, id, std::move(reply));
  const auto note_referrals = [&](const auto& answers) {
    for (const auto& answer : answers) {
      for (const dht::Contact& named : answer.nearest) {
        if (host_.peer(named.peer) == nullptr) peer_routing_.note_referral(named.peer, peer);
      }
    }
  };
  if (const auto* found = std::get_if<dht::FindReply>(&reply->body)) note_referrals(found->answers);
  if (const auto* put = std::get_if<dht::PutReply>(&reply->body)) note_referrals(put->answers);
  on_outcome(peer, id, std::move(reply));
}

bool Network::has_heard(const PeerId& peer, Instant since) const {
  const net::PeerInfo* info = host_.peer(peer);
  return info != nullptr && info->last_heard >= since;
}

void Network::hang_up(const PeerId& peer, bool is_silent) {
  waiting_.erase(peer);
  native_sessions_.drop(peer);
  bulk_requests_.drop(peer);
  stock_exchanges_.erase(stock_exchanges_.lower_bound({peer, 0}),
                         stock_exchanges_.upper_bound({peer, UINT64_MAX}));
  // A stock peer's DHT may stall while the daemon that carries its other calls is well.
  if (is_silent) host_.disconnect_if_silent(peer, request_timeout_);
}

bool Network::is_short_of_connections() const {
  return net::are_descriptors_scarce();
}

std::uint64_t Network::subnet_of(const PeerId& peer) const {
  const net::PeerInfo* info = host_.peer(peer);
  if (info == nullptr || info->remote_address.is_private()) return 0;
  // A /24 or a /48, after the length, which keeps the two kinds apart.
  const std::string_view ip = info->remote_address.ip();
  std::uint64_t subnet = ip.size();
  for (const char byte : ip.substr(0, ip.size() == 4 ? 3 : 6)) {
    subnet = subnet << 8 | static_cast<std::uint8_t>(byte);
  }
  return subnet;
}

void Network::dial_seed(std::size_t index, std::function<void(Result<PeerId>)> done) {
  if (is_identity_ours_) {
    const auto on_dialled = [this, done = std::move(done)](Result<PeerId> peer) {
      const bool is_ourselves = !peer && peer.error().code == ErrorCode::invalid_argument;
      done(is_ourselves ? host_.id() : std::move(peer));
    };
    return host_.connect(seeds_[index], on_dialled, early_protocol_);
  }
  const auto check = identity_checks_.emplace(identity_checks_.end());
  check->emplace(loop_, host_, seeds_[index], stranger_options_,
                 [this, check, index, done = std::move(done)](const Result<>& outcome) {
                   identity_checks_.erase(check);
                   if (!outcome) return done(outcome.error());
                   is_identity_ours_ = true;
                   dial_seed(index, done);
                 });
}

}  // namespace hivekad::node
