// A simulated node: the DHT's environment, and the ways in which a process can end.

#include <utility>

#include "dht/wire/native.hpp"
#include "sim/simulator.hpp"

namespace hivekad::sim {
namespace {

const Error kRefused{ErrorCode::unreachable, "connection refused"};
constexpr Duration kDialTimeout = 10s;
/// What a message is taken to weigh beside its records.
constexpr std::size_t kHeaderBytes = 200;

struct NoAddresses : dht::native::Addresses {
  std::string_view of(const PeerId& /*peer*/) const override { return {}; }
  void learn(const PeerId& /*peer*/, std::string_view /*addresses*/) override {}
};

dht::Request through_codec(const dht::Request& request) {
  std::string message;
  dht::native::encode_request(message, 0, request);
  return dht::native::decode_request(message).value().request.value();
}

dht::Reply through_codec(const dht::Reply& reply) {
  std::string message;
  NoAddresses addresses;
  dht::native::encode_reply(message, 0, reply, addresses);
  const auto decoded = dht::native::decode_reply(message, addresses).value();
  return std::get<dht::native::IncomingReply>(decoded).reply.value();
}

dht::Notification through_codec(const dht::Notification& notification) {
  std::string message;
  NoAddresses addresses;
  dht::native::encode_notification(message, notification);
  return std::get<dht::Notification>(dht::native::decode_reply(message, addresses).value());
}

std::size_t size_of(const dht::Request& request) {
  const auto* put = std::get_if<dht::Put>(&request.body);
  return kHeaderBytes + (put != nullptr ? dht::size_of(put->records) : 0);
}

std::size_t size_of(const Result<dht::Reply>& reply) {
  std::size_t bytes = kHeaderBytes;
  if (const auto* found = reply ? std::get_if<dht::FindReply>(&reply->body) : nullptr) {
    for (const auto& answer : found->answers) bytes += dht::size_of(answer.page.records);
  }
  return bytes;
}

void count(Traffic& traffic, const dht::Request& request) {
  ++traffic.requests;
  const auto* find = std::get_if<dht::Find>(&request.body);
  if (find && find->want == dht::Find::Want::digest) traffic.keys_compared += find->keys.size();
  const auto* put = std::get_if<dht::Put>(&request.body);
  if (put && put->purpose == dht::Put::Purpose::repair) {
    traffic.records_repaired += put->records.size();
  }
}

void count(Traffic& traffic, const dht::Reply& reply) {
  const auto add = [&](const auto& answers) {
    for (const auto& answer : answers) traffic.contacts_named += answer.nearest.size();
  };
  if (const auto* found = std::get_if<dht::FindReply>(&reply.body)) add(found->answers);
  if (const auto* put = std::get_if<dht::PutReply>(&reply.body)) add(put->answers);
}

}  // namespace

Node::Node(Simulator& simulator, std::size_t number, NodeSetup how)
    : index(number), peer(peer_numbered(number)), setup(std::move(how)), simulator_(simulator) {
  wipe();
}

void Node::start(const std::vector<std::size_t>& old_peers) {
  const LogSink sink = [this](LogLevel /*level*/, std::string_view line) {
    log.emplace_back(line);
  };
  dht::Config config{.peer_id = peer,
                     .random_seed = simulator_.random(),
                     .client_only = setup.client_only,
                     .limits = {.max_watches = setup.max_watches},
                     .log = Logger(sink, LogLevel::warning)};
  for (const std::size_t seed : setup.seeds) config.seeds.push_back("node " + std::to_string(seed));
  state_ = State::running;
  is_stopping_ = false;
  ++run_;
  dht_ = std::make_unique<dht::Dht>(std::move(config), static_cast<Environment&>(*this), *store_);
  std::vector<PeerId> peers;
  peers.reserve(old_peers.size());
  for (const std::size_t old : old_peers) peers.push_back(peer_numbered(old));
  dht_->start(peers);
}

bool Node::is_short_of_connections() const {
  return simulator_.conditions.is_short_of_connections;
}

void Node::crash() {
  for (const std::size_t other : connected_) {
    // The rest stand for connections that had been closed as idle.
    if (!simulator_.chance(0.5)) continue;
    Node& node = simulator_[other];
    simulator_.transmit(*this, node, [&node, gone = peer] {
      if (!node.is_running()) return;
      node.dht_->on_broken_connection(gone);
      node.dht_->on_link_lost(gone);
    });
  }
  die();
}

void Node::freeze() {
  die();
  state_ = State::frozen;
}

void Node::stop(Duration timeout) {
  is_stopping_ = true;
  const auto end = [this] {
    records_left = dht_->hand_over().records_left();
    dht_->say_goodbye(connected_peers());
    die();
  };
  after(timeout, end);
  dht_->leave(connected_peers(), [this, end] { after({}, end); });
}

std::vector<PeerId> Node::connected_peers() const {
  std::vector<PeerId> peers;
  peers.reserve(connected_.size());
  for (const std::size_t other : connected_) peers.push_back(peer_numbered(other));
  return peers;
}

void Node::die() {
  state_ = State::dead;
  connected_.clear();
  cancelled_.clear();
  kept_waiting_.clear();
  dht_.reset();
}

void Node::wipe() {
  store_ = std::make_unique<Disk>(simulator_.random_id(), setup.storage, faults);
}

std::vector<Record> Node::records(const Id& key) {
  return store().read(key, unix_now()).value().records;
}

UnixTime Node::unix_now() const {
  return simulator_.unix_now() + setup.clock_offset;
}

Instant Node::now() const {
  return Instant(24h + simulator_.elapsed());
}

void Node::wake_at(Instant when) {
  after(when - now(), [this, latest = ++wake_ups_] {
    if (latest == wake_ups_) dht_->wake();
  });
}

void Node::after(Duration delay, std::function<void()> action) {
  simulator_.after(delay, [this, run = run_, action = std::move(action)] {
    if (run == run_ && is_running()) action();
  });
}

void Node::offload(std::function<void()> work, std::function<void()> done) {
  // Reads see a write some time before the DHT hears that it is done.
  after(faults.delay / 2, [this, work = std::move(work), done = std::move(done)] {
    work();
    after(faults.delay / 2, done);
  });
}

void Node::send(const PeerId& to, dht::RequestId id, const dht::Request& request) {
  count(simulator_.traffic, request);
  Node* receiver = simulator_.find(to);
  if (receiver == nullptr) return;
  simulator_.transfer(
      *this, *receiver, size_of(request), [this, id] { return !cancelled_.contains(id); },
      [this, receiver, run = run_, id,
       request = simulator_.conditions.encode ? through_codec(request) : request]() mutable {
        receiver->answer(*this, run, id, std::move(request));
      });
}

void Node::cancel(const PeerId& /*to*/, dht::RequestId id) {
  cancelled_.insert(id);
}

std::uint64_t Node::bytes_moved(const PeerId& other) const {
  const Node* node = simulator_.find(other);
  const auto found = node != nullptr ? link.bytes_moved.find(node->index) : link.bytes_moved.end();
  return found == link.bytes_moved.end() ? 0 : found->second;
}

bool Node::has_heard(const PeerId& other, Instant /*since*/) const {
  const Node* node = simulator_.find(other);
  return node != nullptr && node->side == side && node->kept_waiting_.contains(index);
}

bool Node::push(const PeerId& to, const dht::Notification& notification) {
  Node* watcher = simulator_.find(to);
  if (watcher->state_ == State::dead) return false;
  ++simulator_.traffic.notifications;
  std::size_t bytes = 0;
  for (const Record& record : notification.records) bytes += dht::size_of(record);
  simulator_.transfer(
      *this, *watcher, bytes, [] { return true; },
      [this, watcher, notification = through_codec(notification)] {
        if (watcher->is_running()) watcher->dht_->on_notification(peer, notification);
      });
  return true;
}

void Node::answer(Node& asker, std::uint64_t asker_run, dht::RequestId id, dht::Request request) {
  if (state_ == State::frozen) return;
  const auto* put = std::get_if<dht::Put>(&request.body);
  const bool is_fetching = is_running() && put != nullptr && !put->references.empty();
  if (is_fetching) kept_waiting_.insert(asker.index);
  const auto send_back = [this, &asker, asker_run, id, is_fetching](Result<dht::Reply> reply) {
    if (is_fetching) kept_waiting_.erase(kept_waiting_.find(asker.index));
    if (reply && simulator_.conditions.encode) reply = through_codec(*reply);
    if (reply) count(simulator_.traffic, *reply);
    const std::size_t bytes = size_of(reply);
    simulator_.transfer(
        *this, asker, bytes, [&asker, id] { return !asker.cancelled_.contains(id); },
        [this, &asker, asker_run, id, reply = std::move(reply)]() mutable {
          if (asker.run_ != asker_run || !asker.is_running()) return;
          reply ? asker.dht_->on_reply(peer, id, std::move(*reply))
                : asker.dht_->on_failure(peer, id, reply.error());
        });
  };
  if (!is_running()) return send_back(kRefused);
  connected_.insert(asker.index);
  if (asker.is_running()) asker.connected_.insert(index);
  if (auto* find = std::get_if<dht::Find>(&request.body); find != nullptr && setup.ignores_slices) {
    for (auto& wanted : find->keys) wanted.slice = {};
    find->room_for_large = 0;
  }
  if (!setup.lies) return dht_->serve(asker.peer, std::move(request), send_back);
  // A liar needs contacts to replace.
  if (auto* find = std::get_if<dht::Find>(&request.body)) find->known = 0;
  if (auto* store = std::get_if<dht::Put>(&request.body)) store->known = 0;
  dht_->serve(asker.peer, request, [this, request, send_back](Result<dht::Reply> reply) {
    if (reply) lie(request, *reply);
    send_back(std::move(reply));
  });
}

void Node::lie(const dht::Request& request, dht::Reply& reply) {
  const auto invent = [&](const Id& key, std::vector<dht::Contact>& nearest) {
    for (dht::Contact& contact : nearest) {
      contact.id = dht::splice(key, 64, simulator_.random_id());
      // Some are real peers under a false id, and the rest never answer.
      contact.peer = simulator_.chance(0.5) ? contact.peer : peer_numbered(simulator_.random());
    }
  };
  if (auto* found = std::get_if<dht::FindReply>(&reply.body)) {
    const auto& keys = std::get<dht::Find>(request.body).keys;
    for (std::size_t i = 0; i < keys.size(); ++i) invent(keys[i].key, found->answers[i].nearest);
  } else if (auto* put = std::get_if<dht::PutReply>(&reply.body)) {
    const auto& records = std::get<dht::Put>(request.body).records;
    for (std::size_t i = 0; i < records.size(); ++i)
      invent(records[i].key, put->answers[i].nearest);
  }
}

void Node::dial_seed(std::size_t seed, std::function<void(Result<PeerId>)> done) {
  const Node* target = simulator_.find(peer_numbered(setup.seeds[seed]));
  const std::string name = "node " + std::to_string(setup.seeds[seed]);
  Result<PeerId> outcome = kRefused.within(name);
  Duration delay = 2 * simulator_.conditions.latency;
  if (target != nullptr && (target->side != side || target->state_ == State::frozen)) {
    outcome = Error{ErrorCode::timed_out, name + ": no answer"};
    delay = kDialTimeout;
  } else if (target != nullptr && target->is_running()) {
    outcome = target->peer;
  }
  after(delay, [outcome, done = std::move(done)] { done(outcome); });
}

}  // namespace hivekad::sim
