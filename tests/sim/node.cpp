// A simulated node: the DHT's environment, and the ways in which a process can end.

#include <utility>

#include "dht/wire/native.hpp"
#include "sim/simulator.hpp"

namespace hivekad::sim {
namespace {

const Error kRefused{ErrorCode::unreachable, "connection refused"};
constexpr Duration kDialTimeout = 10s;

/// A real memory store, with an id that follows from the simulation's seed.
class SeededStore : public Store {
 public:
  SeededStore(const Id& id, const StoreOptions& options)
      : id_(id), store_(open_memory_store(options)) {}

  std::vector<Receipt> put(std::span<const Record> records, UnixTime now,
                           const PutOptions& options) override {
    return store_->put(records, now, options);
  }
  Result<Page> read(const Id& key, UnixTime now, const ReadOptions& options) override {
    return store_->read(key, now, options);
  }
  Result<std::vector<Id>> keys(const Id& from, std::size_t limit) override {
    return store_->keys(from, limit);
  }
  Result<std::size_t> reclaim(UnixTime now, std::size_t limit) override {
    return store_->reclaim(now, limit);
  }
  StoreUsage usage() const override { return store_->usage(); }
  const Id& node_id() const override { return id_; }

 private:
  Id id_;
  std::unique_ptr<Store> store_;
};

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

dht::Notice through_codec(const dht::Notice& notice) {
  std::string message;
  NoAddresses addresses;
  dht::native::encode_notice(message, notice);
  return std::get<dht::Notice>(dht::native::decode_reply(message, addresses).value());
}

void count(Traffic& traffic, const dht::Request& request) {
  ++traffic.requests;
  const auto* find = std::get_if<dht::Find>(&request.body);
  if (find && find->want == dht::Find::Want::digest) traffic.keys_compared += find->queries.size();
  const auto* put = std::get_if<dht::Put>(&request.body);
  if (put && put->purpose == dht::Put::Purpose::repair) {
    traffic.records_repaired += put->records.size();
  }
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
                     .max_watches = setup.max_watches,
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

void Node::stop() {
  is_stopping_ = true;
  std::vector<PeerId> peers;
  peers.reserve(connected_.size());
  for (const std::size_t other : connected_) peers.push_back(peer_numbered(other));
  after(2s, [this] { die(); });
  dht_->leave(peers, [this] { after({}, [this] { die(); }); });
}

void Node::die() {
  state_ = State::dead;
  connected_.clear();
  dht_.reset();
}

void Node::wipe() {
  store_ = std::make_unique<SeededStore>(simulator_.random_id(), setup.storage);
}

std::vector<Record> Node::records(const Id& key) {
  return store_->read(key, unix_now()).value().records;
}

UnixTime Node::unix_now() const {
  return simulator_.unix_now() + setup.clock_offset;
}

dht::Instant Node::now() const {
  return dht::Instant(24h + simulator_.elapsed());
}

void Node::wake_at(dht::Instant when) {
  after(when - now(), [this, latest = ++wake_ups_] {
    if (latest == wake_ups_) dht_->wake();
  });
}

void Node::after(Duration delay, std::function<void()> action) {
  simulator_.after(delay, [this, run = run_, action = std::move(action)] {
    if (run == run_ && is_running()) action();
  });
}

void Node::send(const PeerId& to, dht::RequestId id, const dht::Request& request) {
  count(simulator_.traffic, request);
  Node* receiver = simulator_.find(to);
  if (receiver == nullptr) return;
  simulator_.transmit(
      *this, *receiver,
      [this, receiver, run = run_, id,
       request = simulator_.conditions.encode ? through_codec(request) : request]() mutable {
        receiver->answer(*this, run, id, std::move(request));
      });
}

bool Node::push(const PeerId& to, const dht::Notice& notice) {
  Node* watcher = simulator_.find(to);
  if (watcher->state_ == State::dead) return false;
  ++simulator_.traffic.notices;
  simulator_.transmit(*this, *watcher, [this, watcher, notice = through_codec(notice)] {
    if (watcher->is_running()) watcher->dht_->on_notice(peer, notice);
  });
  return true;
}

void Node::answer(Node& asker, std::uint64_t asker_run, dht::RequestId id, dht::Request request) {
  if (state_ == State::frozen) return;
  Result<dht::Reply> reply = kRefused;
  if (is_running()) {
    connected_.insert(asker.index);
    if (asker.is_running()) asker.connected_.insert(index);
    reply = dht_->serve(asker.peer, setup.lies ? dht::Request(request) : std::move(request));
    if (setup.lies) lie(request, *reply);  // NOLINT(bugprone-use-after-move): it was copied
    if (simulator_.conditions.encode) reply = through_codec(*reply);
  }
  simulator_.transmit(*this, asker,
                      [this, &asker, asker_run, id, reply = std::move(reply)]() mutable {
                        if (asker.run_ != asker_run || !asker.is_running()) return;
                        reply ? asker.dht_->on_reply(peer, id, std::move(*reply))
                              : asker.dht_->on_failure(peer, id, reply.error());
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
    const auto& queries = std::get<dht::Find>(request.body).queries;
    for (std::size_t i = 0; i < queries.size(); ++i)
      invent(queries[i].key, found->answers[i].nearest);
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
