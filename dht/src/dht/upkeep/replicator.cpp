#include "dht/upkeep/replicator.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// Lets related changes gather into one sweep. With its jitter it also lets one holder go first,
/// so that the others find little left to send.
constexpr Duration kSettlingTime = 1s;
/// So little is swept for a newcomer at once, since that costs less than its waiting does.
constexpr std::uint64_t kSmallStoreBytes = 128 << 10;
/// A holder that has refused records asks for them sooner than this, if it knows how.
constexpr Duration kLongestRetry = 1min;
/// With batches of kBatchKeys, at most 25,000 keys a second.
constexpr Duration kPauseBetweenBatches = 10ms;
/// Keeps that pace up to a round trip of about 20 ms.
constexpr std::size_t kBatchesAtOnce = 4;

}  // namespace

Replicator::Replicator(Queries& queries, RecordPusher& record_pusher,
                       std::function<void(const Id&)> on_surplus)
    : queries_(queries),
      context_(queries.context),
      record_pusher_(record_pusher),
      on_surplus_(std::move(on_surplus)),
      next_sweep_(context_.schedule),
      first_ticket_((context_.boot >> 2) + 1) {}

void Replicator::on_change(const Id& place) {
  if (!context_.holds_records || !queries_.store.has_records()) return;
  pending_.add_place(place);
  plan_soon();
}

void Replicator::on_received(const PeerId& from, const Put& put) {
  if (!context_.takes_records() || put.purpose == Put::Purpose::cache) return;
  const Contacts::Table& table = queries_.contacts.table();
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

FillTicket Replicator::fill(const Contact& asker, FillTicket ticket) {
  if (!queries_.store.has_records()) return 0;
  if (ticket < first_ticket_ || ticket > next_ticket_) {
    pending_.add_place(asker.id);
    plan_soon();
    if (!sweep_ && !is_hurried_ && context_.store.usage().bytes <= kSmallStoreBytes) {
      is_hurried_ = true;
      plan(kPauseBetweenBatches);
    }
    return next_ticket_;
  }
  return ticket < first_open_ticket_ && !unreached_.contains(asker.peer) ? 0 : ticket;
}

void Replicator::sweep_all() {
  pending_.everywhere = true;
  plan_soon();
}

void Replicator::stop() {
  is_stopped_ = true;
  sweep_.reset();
  next_sweep_.cancel();
}

void Replicator::plan_soon() {
  const bool is_backing_off = std::exchange(failed_sweeps_, 0) > 0;
  if (!sweep_ && (is_backing_off || !next_sweep_.is_set())) plan(context_.jittered(kSettlingTime));
}

void Replicator::plan(Duration delay) {
  if (is_stopped_) return;
  // What a peer has sent may still be on its way to the disk.
  next_sweep_.set(delay, [this] { queries_.store.when_written([this] { begin(); }); });
}

void Replicator::begin() {
  if (is_stopped_ || sweep_) return;
  next_sweep_.cancel();
  is_hurried_ = false;
  ++next_ticket_;
  failures_ = {};
  // Counted as failed until it ends, so that a change which comes meanwhile can undo that.
  ++failed_sweeps_;
  selection_ = std::exchange(pending_, {});
  sweep_.emplace(queries_, record_pusher_,
                 Sweep::Plan{.selection = selection_,
                             .batches_at_once = kBatchesAtOnce,
                             .pause = kPauseBetweenBatches,
                             .on_batch_done = std::bind_front(&Replicator::on_batch, this),
                             .on_end = std::bind_front(&Replicator::on_end, this)});
}

void Replicator::on_batch(const std::vector<Placement>& placements) {
  for (const Placement& placement : placements) {
    const auto& [key, comparison, deliveries] = placement;
    if (!comparison.is_ours && comparison.holders.size() == context_.config.replicas) {
      on_surplus_(key);
    }
    if (!placement.is_worth_a_retry()) continue;
    pending_.add_key(key);
    failures_.has_any = true;
    failures_.has_missed_keys = failures_.has_missed_keys || comparison.error;
    for (std::size_t i = 0; i < deliveries.size(); ++i) {
      if (deliveries[i] == Delivery::lost) failures_.unreached.insert(comparison.holders[i].peer);
    }
  }
}

void Replicator::on_end(bool is_complete) {
  sweep_.reset();
  // A damaged store stays so, and its keys are left to their other holders.
  if (!is_complete && queries_.store.health().damage().empty()) {
    pending_.add(selection_);
    failures_.has_any = failures_.has_missed_keys = true;
  }
  selection_ = {};
  if (!failures_.has_missed_keys) first_open_ticket_ = next_ticket_;
  unreached_ = std::move(failures_.unreached);
  if (!failures_.has_any) failed_sweeps_ = 0;
  if (pending_.empty()) return;
  plan(context_.back_off(failed_sweeps_, kSettlingTime, kLongestRetry));
}

}  // namespace hivekad::dht
