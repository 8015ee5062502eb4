#include "dht/upkeep/releaser.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// A node that passes through the swarm in less than this takes no copy away.
constexpr Duration kFirstWait = 10s;
constexpr Duration kLongestWait = 5min;
constexpr Duration kPauseBetweenReleases = 10ms;
/// In one write, which others may be waiting behind.
constexpr std::size_t kReleasedAtOnce = 2048;

}  // namespace

void Releaser::add(const Id& key) {
  pending_.add_key(key);
  if (std::exchange(fruitless_sweeps_, 0) > 0 || !next_sweep_.is_set()) plan();
}

void Releaser::on_put(std::span<const Record> records) {
  if (unchanged_.empty()) return;
  for (const Record& record : records) unchanged_.erase(record.key);
}

void Releaser::stop() {
  is_stopped_ = true;
  sweep_.reset();
  next_sweep_.cancel();
}

void Releaser::plan() {
  if (is_stopped_ || sweep_ || pending_.empty()) return;
  next_sweep_.set(context_.back_off(fruitless_sweeps_ + 1, kFirstWait, kLongestWait),
                  [this] { begin(); });
}

void Releaser::begin() {
  ++fruitless_sweeps_;
  const auto on_begun = [this](const std::vector<Id>& keys) {
    unchanged_.insert(keys.begin(), keys.end());
  };
  const auto on_end = [this](bool /*is_complete*/) {
    sweep_.reset();
    plan();
  };
  sweep_.emplace(queries_, record_pusher_,
                 Sweep::Plan{.selection = std::exchange(pending_, {}),
                             .pause = kPauseBetweenReleases,
                             .on_batch_begun = on_begun,
                             .on_batch_done = std::bind_front(&Releaser::on_batch, this),
                             .on_end = on_end});
}

void Releaser::on_batch(const std::vector<Placement>& placements) {
  const std::size_t replicas = context_.config.replicas;
  std::vector<Id> surplus;
  for (const Placement& placement : placements) {
    const Comparison& comparison = placement.comparison;
    const bool is_wanted = comparison.is_ours || comparison.holders.size() < replicas ||
                           placement.count(Delivery::rejected) > 0;
    const bool is_safe = !is_wanted && placement.count(Delivery::taken) == replicas &&
                         std::ranges::all_of(comparison.holders, &Comparison::Holder::is_filled);
    if (is_safe) {
      surplus.push_back(placement.key);
      continue;
    }
    unchanged_.erase(placement.key);
    if (!is_wanted || (comparison.error && placement.is_worth_a_retry())) {
      pending_.add_key(placement.key);
    }
  }
  erase(std::move(surplus));
}

void Releaser::erase(std::vector<Id> keys) {
  if (keys.empty() || is_stopped_) return;
  for (const Id& key : queries_.store.unwritten_keys()) unchanged_.erase(key);
  std::erase_if(keys, [&](const Id& key) {
    if (unchanged_.contains(key)) return false;
    pending_.add_key(key);
    return true;
  });
  const auto work = [keys](Store& store) { return store.erase(keys, kReleasedAtOnce); };
  queries_.store.change(work, [this, keys](const Result<std::size_t>& gone) mutable {
    const auto rest = gone ? keys.begin() + static_cast<std::ptrdiff_t>(*gone) : keys.end();
    for (auto key = keys.begin(); key != rest; ++key) {
      unchanged_.erase(*key);
      if (!gone) pending_.add_key(*key);
    }
    keys.erase(keys.begin(), rest);
    erase(std::move(keys));
    if (!next_sweep_.is_set()) plan();
  });
}

}  // namespace hivekad::dht
