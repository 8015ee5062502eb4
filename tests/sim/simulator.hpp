#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <queue>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <boost/container/flat_set.hpp>

#include <hivekad/storage.hpp>

#include "dht/dht.hpp"
#include "sim/disk.hpp"

// Runs the real DHT, on real memory stores, over a made-up network on virtual time. All that
// happens follows from the seed.

namespace hivekad::sim {

using namespace std::chrono_literals;

struct Conditions {
  /// One way. Each message takes up to `jitter` longer, so they may pass each other.
  Duration latency = 10ms;
  Duration jitter = 0ms;
  /// The share of messages that vanish.
  double loss = 0;
  /// Whether messages go through the native codec, which is slower.
  bool encode = true;
  bool is_short_of_connections = false;
};

struct NodeSetup {
  /// Indexes of nodes, which need not exist yet.
  std::vector<std::size_t> seeds;
  bool client_only = false;
  double clock_offset = 0;
  /// Answers with contacts that do not exist, and that are nearer to the key than any that do.
  bool lies = false;
  /// Sends the whole key whatever it is asked, as our first release does.
  bool ignores_slices = false;
  StoreOptions storage;
  std::size_t max_watches = Limits().max_watches;
  /// Of its link, each way. Zero is no limit.
  double bytes_per_second = 0;
};

/// A node's link. Bytes are counted only where one of the two ends has a limit.
struct Link {
  /// When it has passed on all that it was given.
  Duration up_until{};
  Duration down_until{};
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  /// By the other node's index.
  std::map<std::size_t, std::uint64_t> bytes_moved;
};

class Simulator;

class Node : private dht::Environment {
 public:
  enum class State { running, frozen, dead };

  Node(Simulator& simulator, std::size_t number, NodeSetup how);

  /// Starts a dead node, with the records that it had. `old_peers` are its saved contacts.
  void start(const std::vector<std::size_t>& old_peers = {});
  /// As kill -9: its peers' connections break, and new ones are refused.
  void crash();
  /// As a lost machine: it never says anything again.
  void freeze();
  /// Hands over for at most that long, says goodbye, and dies.
  void stop(Duration timeout = 1min);
  /// For a dead node: its next start has no records and a new id.
  void wipe();

  bool is_running() const { return state_ == State::running; }
  /// Running, and not on its way out.
  bool is_available() const { return is_running() && !is_stopping_; }
  bool is_holder() const { return is_running() && dht_->sender().node_id; }
  dht::Dht& dht() { return *dht_; }
  Store& store() { return store_->inner(); }
  const Id& id() const { return store_->node_id(); }
  std::vector<Record> records(const Id& key);
  UnixTime unix_now() const override;

  const std::size_t index;
  const PeerId peer;
  NodeSetup setup;
  /// Nodes hear only those on their own side.
  std::size_t side = 0;
  /// Nor do these hear it.
  std::set<std::size_t> cannot_reach;
  DiskFaults faults;
  std::vector<std::string> log;
  /// As HandOver::records_left, at its last stop.
  std::uint64_t records_left = 0;
  Link link;

 private:
  Instant now() const override;
  void wake_at(Instant when) override;
  void offload(std::function<void()> work, std::function<void()> done) override;
  void send(const PeerId& to, dht::RequestId id, const dht::Request& request) override;
  bool push(const PeerId& to, const dht::Notification& notification) override;
  void cancel(const PeerId& to, dht::RequestId id) override;
  std::uint64_t bytes_moved(const PeerId& other) const override;
  bool has_heard(const PeerId& other, Instant since) const override;
  void hang_up(const PeerId& /*peer*/, bool /*is_silent*/) override {}
  bool is_short_of_connections() const override;
  void dial_seed(std::size_t seed, std::function<void(Result<PeerId>)> done) override;

  /// Runs the action later, unless this run of the node is over by then.
  void after(Duration delay, std::function<void()> action);
  void answer(Node& asker, std::uint64_t asker_run, dht::RequestId id, dht::Request request);
  void lie(const dht::Request& request, dht::Reply& reply);
  std::vector<PeerId> connected_peers() const;
  void die();

  Simulator& simulator_;
  State state_ = State::dead;
  bool is_stopping_ = false;
  std::uint64_t run_ = 0;
  std::uint64_t wake_ups_ = 0;
  boost::container::flat_set<std::size_t> connected_;
  /// Our requests whose transfers are to stop.
  std::set<dht::RequestId> cancelled_;
  /// The nodes for which we are fetching values, and which a real node would send keep-alives.
  std::multiset<std::size_t> kept_waiting_;
  std::unique_ptr<Disk> store_;
  std::unique_ptr<dht::Dht> dht_;
};

struct Traffic {
  std::uint64_t requests = 0;
  std::uint64_t notifications = 0;
  /// In all the answers of all replies.
  std::uint64_t contacts_named = 0;
  /// Questions about digests, and records sent as repair.
  std::uint64_t keys_compared = 0;
  std::uint64_t records_repaired = 0;
};

class Simulator {
 public:
  explicit Simulator(std::uint64_t seed, const Conditions& network = {})
      : conditions(network), random(seed) {}

  Node& add(NodeSetup setup = {});
  /// Adds nodes at that interval, joining through `seed`, and waits until they have.
  void grow(std::size_t count, std::size_t seed = 0, Duration interval = 20ms);

  Node& operator[](std::size_t index) { return nodes_[index]; }
  std::size_t size() const { return nodes_.size(); }
  Node* find(const PeerId& peer);
  Node& any_running();
  /// The live holders nearest to the key, by the simulator's own reckoning.
  std::vector<Node*> nearest(const Id& key, std::size_t count);

  void after(Duration delay, std::function<void()> action);
  /// Runs the action when a message between the two arrives, if it does.
  void transmit(const Node& from, const Node& to, std::function<void()> action);
  /// The same for a message of that size. Messages share a link piece by piece, as TCP streams do,
  /// and one stops once `is_wanted` is false.
  void transfer(Node& from, Node& to, std::size_t bytes, std::function<bool()> is_wanted,
                std::function<void()> action);
  /// Runs the action when both nodes' links have passed that many bytes, after all that they were
  /// given before.
  void pass(Node& from, Node& to, std::size_t bytes, std::function<void()> action);

  void run_for(Duration duration);
  /// Returns whether the condition, which is tested at that interval, came true in time.
  bool run_until(const std::function<bool()>& condition, Duration limit, Duration interval = 100ms);

  /// These run the simulation until the call ends.
  std::vector<dht::WriteOutcome> write(Node& node, std::vector<Record> records,
                                       const dht::StorePlan& plan = {});
  dht::WriteOutcome write(Node& node, const Record& record, const dht::StorePlan& plan = {});
  dht::WriteOutcome remove(Node& node, const Id& key,
                           const std::string& subkey = std::string(kNoSubkey));
  std::vector<dht::ReadOutcome> read(Node& node, std::vector<Id> keys,
                                     const dht::ReadPlan& plan = dht::kLatest);
  dht::ReadOutcome read(Node& node, const Id& key, const dht::ReadPlan& plan = dht::kLatest);
  Result<> join(Node& node);

  Duration elapsed() const { return elapsed_; }
  UnixTime unix_now() const;
  Id random_id();
  /// One kind of fault, or none.
  DiskFaults random_faults();
  /// A plain record under a random key.
  Record random_record(Duration ttl = 24h);
  std::uint64_t below(std::uint64_t limit) { return random() % limit; }
  bool chance(double probability);

  Conditions conditions;
  Traffic traffic;
  std::mt19937_64 random;

 private:
  friend class Node;

  struct Event {
    Duration time;
    std::uint64_t order;
    mutable std::function<void()> action;

    bool operator<(const Event& other) const {
      return std::tie(time, order) > std::tie(other.time, other.order);
    }
  };

  void step();
  template <class T>
  T wait(const std::function<void(std::function<void(T)>)>& call);

  Duration elapsed_{};
  std::uint64_t events_made_ = 0;
  std::priority_queue<Event> events_;
  std::deque<Node> nodes_;
};

PeerId peer_numbered(std::uint64_t number);

}  // namespace hivekad::sim
