#include "sim/chaos.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <vector>

#include <hivekad/errors.hpp>
#include <hivekad/value.hpp>

#include "dht/records/entry.hpp"
#include "dht/wire/records.hpp"
#include "sim/checks.hpp"
#include "sim/tides.hpp"

namespace hivekad::sim {
namespace {

constexpr std::size_t kChaosKeys = 12;
constexpr Duration kChaosCallTimeout = 10s;
constexpr Duration kTimeToConverge = 6min;

/// Whether merging `records` into `entry` would add nothing that is still live at that time.
bool covers(const std::vector<Record>& entry, const std::vector<Record>& records, UnixTime time) {
  dht::Entry alone;
  for (const Record& record : entry) alone.merge(record);
  dht::Entry both = alone;
  for (const Record& record : records) both.merge(record);
  alone.drop_expired(time);
  both.drop_expired(time);
  return alone == both;
}

class Chaos {
 public:
  explicit Chaos(std::uint64_t seed) : swarm_(seed) {
    swarm_.conditions.latency = 1ms * (1 + swarm_.below(80));
    swarm_.conditions.jitter = 1ms * swarm_.below(60);
    for (std::size_t i = 0; i < kChaosKeys; ++i) keys_.push_back(swarm_.random_id());
    for (std::size_t nodes = 6 + swarm_.below(40); nodes > 0; --nodes) add_node();
    swarm_.run_for(3s);
  }

  void run() {
    for (int step = 0; step < 240; ++step) {
      if (swarm_.chance(0.15)) cause_a_fault();
      swarm_.chance(0.5) ? read() : swarm_.chance(0.9) ? write() : remove();
      swarm_.run_for(1ms * swarm_.below(1000));
      if (step % 8 == 0) check_nodes();
    }
    heal();
    swarm_.run_until([&] { return unsettled_key() == keys_.end(); }, kTimeToConverge, 5s);
    if (unsettled_key() != keys_.end()) {
      throw std::runtime_error("the holders did not come to agree:" +
                               versions_of(*unsettled_key()));
    }
    check_nodes();
    check_final_reads();
  }

 private:
  struct Call {
    const Node* node;
    Duration deadline;
  };

  void add_node() {
    // Clocks stay within what the join allows.
    swarm_.add({.seeds = {0, 1},
                .client_only = swarm_.size() > 5 && swarm_.chance(0.1),
                .clock_offset = 0.001 * static_cast<double>(swarm_.below(2800)) - 1.4,
                .lies = swarm_.size() > 12 && swarm_.chance(0.05)});
  }

  std::size_t running() {
    std::size_t count = 0;
    for (std::size_t i = 0; i < swarm_.size(); ++i) count += swarm_[i].is_available() ? 1 : 0;
    return count;
  }

  void cause_a_fault() {
    Node& node = swarm_[swarm_.below(swarm_.size())];
    const std::uint64_t fault = swarm_.below(13);
    if (fault == 0) {
      swarm_.conditions.loss = 0.01 * static_cast<double>(swarm_.below(15));
    } else if (fault == 1) {
      const std::uint64_t sides = 1 + swarm_.below(3);
      for (std::size_t i = 0; i < swarm_.size(); ++i) swarm_[i].side = swarm_.below(sides);
    } else if (fault == 2) {
      add_node();
    } else if (fault >= 10) {
      node.faults = swarm_.random_faults();
    } else if (!node.is_running()) {
      revive(node);
    } else if (node.is_available() && running() > 2) {
      fault < 6 ? node.crash() : fault < 8 ? node.freeze() : node.stop();
      std::erase_if(calls_, [&](const auto& call) { return call.second.node == &node; });
    }
  }

  /// Its disk is as old as its death, so every acknowledged record is still on some disk.
  void revive(Node& node) { node.start({swarm_.any_running().index}); }

  std::uint64_t begin_call(const Node& node) {
    calls_[++last_call_] = {&node, swarm_.elapsed() + kChaosCallTimeout};
    return last_call_;
  }

  void write() {
    Node& node = swarm_.any_running();
    // Few subkeys and whole seconds, so that writes collide and tie. Some expire during the run.
    const Value subkey = swarm_.chance(0.2) ? Value() : Value(swarm_.below(4));
    const UnixTime life = swarm_.chance(0.3) ? 5 : 3600;
    const Record record{keys_[swarm_.below(kChaosKeys)], subkey.to_msgpack(),
                        std::to_string(swarm_.random()),
                        std::floor(node.unix_now()) + life + static_cast<double>(swarm_.below(20))};
    written_[record.key].push_back(record);
    node.dht().write({record}, kChaosCallTimeout, acknowledger(node),
                     {.replace = swarm_.chance(0.1)});
  }

  void remove() {
    Node& node = swarm_.any_running();
    const Value subkey = swarm_.chance(0.3) ? Value() : Value(swarm_.below(4));
    node.dht().remove(keys_[swarm_.below(kChaosKeys)], subkey.to_msgpack(), kChaosCallTimeout,
                      acknowledger(node));
  }

  dht::WriteHandler acknowledger(const Node& node) {
    return [this, call = begin_call(node)](const std::vector<dht::WriteOutcome>& outcomes) {
      calls_.erase(call);
      const dht::WriteOutcome& outcome = outcomes.at(0);
      require(outcome.error || outcome.replicas > 0, "a store succeeded on no replica");
      if (!outcome.error) acknowledged_[outcome.record.key].push_back(outcome.record);
    };
  }

  void read() {
    Node& node = swarm_.any_running();
    const auto on_read = [this, &node, call = begin_call(node)](const auto& outcomes) {
      calls_.erase(call);
      for (const Record& record : outcomes[0].records) {
        const Record as_written{record.key, record.subkey, record.value, record.ends()};
        require(record.is_removal() || std::ranges::count(written_[record.key], as_written) > 0,
                "a read made a record up");
        require(record.expiration > node.unix_now(), "a read gave an expired record");
      }
    };
    node.dht().read({keys_[swarm_.below(kChaosKeys)]},
                    swarm_.chance(0.5) ? dht::kLatest : dht::ReadPlan{}, kChaosCallTimeout,
                    on_read);
  }

  void check_nodes() {
    for (const auto& [number, call] : calls_) {
      require(swarm_.elapsed() <= call.deadline, "a call outlived its deadline");
    }
    for (std::size_t i = 0; i < swarm_.size(); ++i) {
      Node& node = swarm_[i];
      for (const Id& key : keys_) {
        auto records = node.records(key);
        require(covers(records, held_[{i, key}], node.unix_now()) || has_given_up(node, key),
                "a replica went back in time");
        require(records.empty() || !node.setup.client_only, "a client holds a record");
        held_[{i, key}] = std::move(records);
      }
      if (!node.is_running()) continue;
      node.dht().contacts().table().for_each_member([&](const auto& row) {
        const Node* known = swarm_.find(row.contact.peer);
        require(known != nullptr && known->id() == row.contact.id && !known->setup.client_only,
                "a routing table has a contact that holds no records under that id");
      });
    }
  }

  /// Whether what the node last had of the key is now on nodes that are nearer to it.
  bool has_given_up(Node& node, const Id& key) {
    std::vector<Record> nearer;
    for (std::size_t i = 0; i < swarm_.size(); ++i) {
      if (dht::distance(key, swarm_[i].id()) >= dht::distance(key, node.id())) continue;
      std::ranges::copy(swarm_[i].records(key), std::back_inserter(nearer));
    }
    // Their clocks may be ahead.
    return covers(nearer, held_[{node.index, key}], swarm_.unix_now() + 2);
  }

  void heal() {
    for (std::size_t i = 0; i < swarm_.size(); ++i) swarm_[i].faults = {};
    swarm_.conditions.loss = 0;
    swarm_.run_for(kChaosCallTimeout);
    for (std::size_t i = 0; i < swarm_.size(); ++i) swarm_[i].side = 0;
    const auto has_stopped = [&] {
      for (std::size_t i = 0; i < swarm_.size(); ++i) {
        if (swarm_[i].is_running() && !swarm_[i].is_available()) return false;
      }
      return true;
    };
    require(swarm_.run_until(has_stopped, 1min), "a stop outlived its timeout");
    for (std::size_t i = 0; i < swarm_.size(); ++i) {
      if (!swarm_[i].is_running()) revive(swarm_[i]);
    }
    swarm_.run_for(30s);
  }

  /// Without any read to help it, repair has to bring every acknowledged record to its holders.
  std::vector<Id>::iterator unsettled_key() {
    return std::ranges::find_if_not(keys_, [&](const Id& key) {
      const auto holders = swarm_.nearest(key, kReplicas);
      const auto first = holders[0]->records(key);
      return covers(first, acknowledged_[key], swarm_.unix_now()) &&
             std::ranges::all_of(holders, [&](Node* node) { return node->records(key) == first; });
    });
  }

  /// Nearest first. A star marks a node that has every acknowledged record.
  std::string versions_of(const Id& key) {
    std::string text;
    for (Node* node : swarm_.nearest(key, 2 * kReplicas)) {
      const auto records = node->records(key);
      text += fmt::format(" node {} has {:04x}{},", node->index, dht::digest_of(records) & 0xffff,
                          covers(records, acknowledged_[key], swarm_.unix_now()) ? "*" : "");
    }
    return text + " under " + key.hex();
  }

  void check_final_reads() {
    for (const Id& key : keys_) {
      const auto outcome = swarm_.read(swarm_.any_running(), key);
      require(covers(outcome.records, acknowledged_[key], swarm_.unix_now()),
              "a read after healing lacks an acknowledged record");
    }
  }

  Simulator swarm_;
  std::vector<Id> keys_;
  std::map<Id, std::vector<Record>> written_;
  std::map<Id, std::vector<Record>> acknowledged_;
  std::map<std::pair<std::size_t, Id>, std::vector<Record>> held_;
  std::map<std::uint64_t, Call> calls_;
  std::uint64_t last_call_ = 0;
};

}  // namespace

std::string run_chaos(std::uint64_t seed) {
  try {
    Chaos(seed).run();
    run_tides(seed);
    return {};
  } catch (const std::exception& error) {
    return fmt::format("{}; to replay it: simulate chaos {} 1", error.what(), seed);
  }
}

}  // namespace hivekad::sim
