#include "dht/upkeep/repairer.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "dht/upkeep/courier.hpp"

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// Lets related changes gather into one sweep. With its jitter it also lets one holder go first,
/// so that the others find little left to send.
constexpr Duration kSettlingTime = 1s;
constexpr Duration kLongestRetry = 1min;
/// With batches of kBatchKeys, at most 25,000 keys a second.
constexpr Duration kPauseBetweenBatches = 10ms;
/// Past these, looking at every key is as cheap as telling which ones are affected.
constexpr std::size_t kMaxPlaces = 64;
constexpr std::size_t kMaxKeys = 1 << 16;

/// The next id, or nothing after the last.
std::optional<Id> successor(Id id) {
  for (std::size_t i = Id::kSize; i-- > 0;) {
    if (++id.octets[i] != 0) return id;
  }
  return std::nullopt;
}

}  // namespace

void Repairer::Changes::add_place(const Id& place) {
  if (places.size() == kMaxPlaces) everywhere = true;
  if (!everywhere && std::ranges::count(places, place) == 0) places.push_back(place);
}

void Repairer::Changes::add_key(const Id& key) {
  if (keys.size() == kMaxKeys) everywhere = true;
  if (!everywhere) keys.insert(key);
}

void Repairer::on_change(const Id& place) {
  if (!context_.holds_records || context_.store.usage().records == 0) return;
  pending_.add_place(place);
  plan_soon();
}

void Repairer::on_received(const PeerId& from, const Put& put) {
  if (!context_.holds_records || put.purpose == Put::Purpose::cache) return;
  const Contacts::Table& table = searches_.contacts.table();
  const std::size_t replicas = context_.config.replicas;
  for (const Record& record : put.records) {
    const bool is_misplaced = table.count_nearer(record.key) >= replicas;
    const bool is_from_outsider =
        put.purpose == Put::Purpose::repair &&
        std::ranges::count(table.nearest(record.key, replicas), from, &Contact::peer) == 0;
    if (!is_misplaced && !is_from_outsider) continue;
    pending_.add_key(record.key);
    plan_soon();
  }
}

void Repairer::plan_soon() {
  if (sweep_ || (next_step_.is_set() && failed_sweeps_ == 0)) return;
  failed_sweeps_ = 0;
  plan(context_.jittered(kSettlingTime));
}

void Repairer::hand_over(std::function<void()> done) {
  if (context_.store.usage().records == 0 || searches_.contacts.table().size() == 0) return done();
  pending_.everywhere = true;
  waiters_.push_back(std::move(done));
  if (sweep_ && sweep_->waiters.empty()) {
    sweep_->ranges.clear();
    sweep_->changes.keys.clear();
  }
  if (!sweep_) plan({});
}

void Repairer::plan(Duration delay) {
  next_step_.set(delay, [this] { begin(); });
}

void Repairer::begin() {
  Sweep& sweep = sweep_.emplace(
      Sweep{.changes = std::exchange(pending_, {}), .waiters = std::exchange(waiters_, {})});
  has_failed_ = false;
  std::vector<Range> ranges;
  if (sweep.changes.everywhere) {
    ranges.emplace_back();
    sweep.changes.keys.clear();
  }
  for (const Id& place : sweep.changes.places) ranges.push_back(reach_of(place));
  // Two such ranges are either apart, or one is inside the other.
  std::ranges::sort(ranges, {}, &Range::bits);
  for (const Range& range : ranges) {
    const bool is_covered = std::ranges::any_of(sweep.ranges, [&](const Range& wider) {
      return shared_bits(wider.first, range.first) >= wider.bits;
    });
    if (!is_covered) sweep.ranges.push_back(range);
  }
  step();
}

void Repairer::step() {
  if (is_sweep_over()) {
    const auto waiters = std::move(sweep_->waiters);
    sweep_.reset();
    failed_sweeps_ = has_failed_ ? failed_sweeps_ + 1 : 0;
    if (!waiters_.empty()) {
      plan({});
    } else if (!pending_.empty()) {
      plan(context_.jittered(back_off(failed_sweeps_, kSettlingTime, kLongestRetry)));
    }
    for (const auto& waiter : waiters) waiter();
    return;
  }

  std::vector<Id> keys = next_keys();
  sweep_->awaited = 1;
  compare(searches_, keys, [this, keys](const Differences& differences, const Error* error) {
    if (error != nullptr) retry(keys);
    if (error == nullptr || error->code != ErrorCode::cancelled) send(differences);
    finish_part();
  });
}

void Repairer::send(const Differences& differences) {
  for (const auto& [peer, keys] : differences) {
    ++sweep_->awaited;
    deliver(context_, searches_.requests, peer, keys, [this, keys = keys](bool delivered) {
      if (!delivered) retry(keys);
      finish_part();
    });
  }
}

void Repairer::retry(const std::vector<Id>& keys) {
  has_failed_ = true;
  for (const Id& key : keys) pending_.add_key(key);
}

void Repairer::finish_part() {
  if (--sweep_->awaited > 0) return;
  const bool hurry = !sweep_->waiters.empty() || is_sweep_over();
  next_step_.set(hurry ? Duration() : kPauseBetweenBatches, [this] { step(); });
}

std::vector<Id> Repairer::next_keys() {
  if (std::set<Id>& named = sweep_->changes.keys; !named.empty()) {
    const auto end =
        std::next(named.begin(), static_cast<long>(std::min(named.size(), kBatchKeys)));
    std::vector<Id> keys(named.begin(), end);
    named.erase(named.begin(), end);
    return keys;
  }

  Range& range = sweep_->ranges.back();
  auto listed = context_.store.keys(range.first, kBatchKeys);
  std::vector<Id> keys = listed ? std::move(*listed) : std::vector<Id>();
  const auto is_outside = [&](const Id& key) { return shared_bits(key, range.first) < range.bits; };
  std::erase_if(keys, is_outside);

  const auto next = keys.size() == kBatchKeys ? successor(keys.back()) : std::nullopt;
  if (next && !is_outside(*next)) {
    range.first = *next;
  } else {
    sweep_->ranges.pop_back();
  }
  std::erase_if(keys, [&](const Id& key) { return !is_affected(key); });
  return keys;
}

/// A key that first differs from `place` at some bit is nearer to every node that does so too. If
/// there are enough of those, a node at `place` is not among its holders.
Repairer::Range Repairer::reach_of(const Id& place) const {
  std::array<std::size_t, kBits<Id> + 1> nodes_parting_at{};
  ++nodes_parting_at[shared_bits(place, context_.self.id)];
  searches_.contacts.table().for_each_member(
      [&](const auto& row) { ++nodes_parting_at[shared_bits(place, row.contact.id)]; });
  std::size_t bits = 0;
  while (bits < kBits<Id> && nodes_parting_at[bits] >= context_.config.replicas) ++bits;
  return {splice(place, bits, Id{}), bits};
}

bool Repairer::is_affected(const Id& key) const {
  if (sweep_->changes.everywhere) return true;
  auto nearest_change = distance(key, sweep_->changes.places.front());
  for (const Id& place : sweep_->changes.places) {
    nearest_change = std::min(nearest_change, distance(key, place));
  }
  const std::size_t replicas = context_.config.replicas;
  std::size_t nearer = distance(key, context_.self.id) < nearest_change ? 1 : 0;
  for (const Contact& contact : searches_.contacts.table().nearest(key, replicas)) {
    if (distance(key, contact.id) < nearest_change) ++nearer;
  }
  return nearer < replicas;
}

}  // namespace hivekad::dht
