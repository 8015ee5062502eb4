#include "sim/tides.hpp"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/value.hpp>

#include "dht/records/entry.hpp"
#include "sim/checks.hpp"

namespace hivekad::sim {
namespace {

constexpr std::size_t kKeys = 40;
constexpr Duration kTideCallTimeout = 30s;
constexpr int kTides = 4;

/// What the users of one key have been told. They change it one call at a time.
struct Truth {
  Id key;
  /// Dictionaries only grow, and plain values are replaced and removed.
  bool is_dictionary = false;
  /// The values that a read has to give.
  std::vector<std::string> values;
  /// Not after a call that failed, which may have got through all the same.
  bool is_certain = true;
  bool is_changing = false;
  std::uint64_t changes = 0;
};

class Tides {
 public:
  explicit Tides(std::uint64_t seed) : swarm_(seed), has_faults_(seed % 2 == 1) {
    swarm_.conditions.latency = 1ms * (1 + swarm_.below(50));
    swarm_.conditions.jitter = 1ms * swarm_.below(30);
    swarm_.grow(3);
    for (std::size_t i = 0; i < kKeys; ++i) truths_.push_back({swarm_.random_id(), i % 4 == 0});
    for (Truth& truth : truths_) change(truth);
    swarm_.run_for(2s);
  }

  void run() {
    for (int tide = 0; tide < kTides; ++tide) {
      const Duration spacing = 1ms * (swarm_.chance(0.5) ? 0 : swarm_.below(200));
      tide % 2 == 0 ? grow(spacing) : shrink(spacing);
      // Sometimes long enough for former holders to give their copies up.
      const Duration pace = swarm_.chance(0.5) ? 30ms : 200ms;
      for (int step = 0; step < 100; ++step) work(pace);
    }
    for (std::size_t i = 0; i < swarm_.size(); ++i) swarm_[i].faults = {};
    swarm_.run_for(70s);
    for (std::size_t i = 0; i < swarm_.size(); ++i) {
      require(swarm_[i].records_left == 0, "a node stopped with records left");
    }
    for (const Truth& truth : truths_) check(truth, swarm_.read(swarm_[0], truth.key), true);
    require(has_faults_ || 100 * unanswered_ <= reads_, "too many reads could not tell");
  }

 private:
  void grow(Duration spacing) {
    for (std::size_t count = 10 + swarm_.below(40); count > 0; --count) {
      Node& node = swarm_.add({.seeds = {0}, .client_only = swarm_.chance(0.1)});
      if (has_faults_ && swarm_.chance(0.3)) break_for_a_while(node);
      if (spacing > 0ms) work(spacing);
    }
  }

  /// All but a few go, and are never seen again.
  void shrink(Duration spacing) {
    for (std::size_t i = 1; i < swarm_.size(); ++i) {
      if (!swarm_[i].is_available() || swarm_.chance(0.1)) continue;
      swarm_[i].stop();
      if (spacing > 0ms) work(spacing);
    }
  }

  void break_for_a_while(Node& node) {
    node.faults = swarm_.random_faults();
    swarm_.after(1ms * swarm_.below(15'000), [&node] { node.faults = {}; });
  }

  void work(Duration pace) {
    if (has_faults_ && swarm_.chance(0.03)) break_for_a_while(swarm_.any_running());
    if (swarm_.chance(0.3)) change(truths_[swarm_.below(kKeys)]);
    read(truths_[swarm_.below(kKeys)]);
    swarm_.run_for(pace);
  }

  void change(Truth& truth) {
    if (std::exchange(truth.is_changing, true)) return;
    ++truth.changes;
    const bool removes = !truth.is_dictionary && truth.changes > 1 && swarm_.chance(0.3);
    const std::string value = std::to_string(swarm_.random());
    const auto on_changed = [&truth, removes,
                             value](const std::vector<dht::WriteOutcome>& outcomes) {
      truth.is_changing = false;
      const auto& error = outcomes.at(0).error;
      const bool is_done = !error || (removes && error->code == ErrorCode::not_found);
      require(!error || !is_done || !truth.is_certain || truth.values.empty(),
              "a removal did not find an acknowledged record");
      if (!truth.is_dictionary) truth.values.clear();
      if (is_done && !removes) truth.values.push_back(value);
      // A write that failed may be on nodes that are leaving or broken, and come back at any time.
      truth.is_certain = truth.is_dictionary || (truth.is_certain && is_done);
    };
    Node& node = swarm_.any_running();
    if (removes)
      return node.dht().remove(truth.key, std::string(kNoSubkey), kTideCallTimeout, on_changed);
    const Value subkey = truth.is_dictionary ? Value(truth.changes) : Value();
    // Any life, so that most stores have to get past a longer one.
    const UnixTime expiration = swarm_.unix_now() + 3600 + static_cast<double>(swarm_.below(3600));
    node.dht().write({{truth.key, subkey.to_msgpack(), value, expiration}}, kTideCallTimeout,
                     on_changed, {.replace = !truth.is_dictionary && !truth.values.empty()});
  }

  void read(const Truth& truth) {
    const auto on_read = [this, &truth,
                          before = truth](const std::vector<dht::ReadOutcome>& outcomes) {
      const auto& error = outcomes[0].error;
      if (error && error->code == ErrorCode::cancelled) return;
      ++reads_;
      if (error && error->code != ErrorCode::not_found) {
        ++unanswered_;
      } else if (truth.is_dictionary || (!before.is_changing && truth.changes == before.changes)) {
        check(before, outcomes[0], !has_faults_);
      }
    };
    swarm_.any_running().dht().read({truth.key},
                                    swarm_.chance(0.5) ? dht::kLatest : dht::ReadPlan{},
                                    kTideCallTimeout, on_read);
  }

  /// Holders that could not take a record may give an older one, until they are repaired.
  void check(const Truth& truth, dht::ReadOutcome outcome, bool is_exact) {
    if (!truth.is_certain) return;
    dht::keep_visible(outcome.records, swarm_.unix_now());
    require(truth.values.empty() || !outcome.error,
            "a read said absent for an acknowledged record");
    if (!is_exact) return;
    require(truth.is_dictionary || outcome.records.size() == truth.values.size(),
            "a read gave a record that was removed");
    for (const std::string& value : truth.values) {
      require(
          std::ranges::count(outcome.records, value, &Record::value) == 1,
          truth.is_dictionary ? "a read gave a part of a dictionary" : "a read gave an old value");
    }
  }

  Simulator swarm_;
  const bool has_faults_;
  std::vector<Truth> truths_;
  std::size_t reads_ = 0;
  std::size_t unanswered_ = 0;
};

}  // namespace

void run_tides(std::uint64_t seed) {
  Tides(seed).run();
}

}  // namespace hivekad::sim
