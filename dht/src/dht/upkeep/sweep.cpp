#include "dht/upkeep/sweep.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace hivekad::dht {

std::size_t Placement::count(Delivery outcome) const {
  return std::ranges::count(deliveries, outcome);
}

bool Placement::is_worth_a_retry() const {
  if (comparison.error) return comparison.error->code != ErrorCode::malformed;
  return count(Delivery::deferred) + count(Delivery::lost) > 0;
}

struct Sweep::Batch {
  std::vector<Placement> placements;
  /// The comparison, and then each delivery.
  std::size_t awaited = 1;
};

Sweep::Sweep(Queries& queries, RecordPusher& record_pusher, Plan plan)
    : queries_(queries),
      record_pusher_(record_pusher),
      cursor_(queries.context, queries.contacts, queries.store, std::move(plan.selection)),
      plan_(std::move(plan)),
      next_step_(queries.context.schedule) {
  next_step_.set({}, [this] { step(); });
}

void Sweep::step() {
  if (cursor_.is_at_end()) {
    if (under_way_ == 0) std::function(plan_.on_end)(!cursor_.has_failed());
    return;
  }
  if (under_way_ == plan_.batches_at_once) return;
  // One batch in a turn, so that requests are served in between.
  if (++under_way_ < plan_.batches_at_once) next_step_.set(plan_.pause, [this] { step(); });
  const std::vector<Id> keys = cursor_.next();
  if (plan_.on_batch_begun) plan_.on_batch_begun(keys);
  compare(queries_, keys, [weak = std::weak_ptr(self_), keys](std::vector<Comparison> comparisons) {
    const auto self = weak.lock();
    if (!self) return;
    const auto batch = std::make_shared<Batch>();
    for (std::size_t i = 0; i < keys.size(); ++i) {
      std::vector deliveries(comparisons[i].holders.size(), Delivery::taken);
      batch->placements.push_back({keys[i], std::move(comparisons[i]), std::move(deliveries)});
    }
    (*self)->send(batch);
  });
}

void Sweep::send(const std::shared_ptr<Batch>& batch) {
  struct Load {
    std::vector<Id> keys;
    std::vector<Delivery*> outcomes;
  };
  std::map<PeerId, Load> loads;
  for (auto& [key, comparison, deliveries] : batch->placements) {
    for (std::size_t i = 0; i < deliveries.size(); ++i) {
      if (comparison.holders[i].agrees) continue;
      Load& load = loads[comparison.holders[i].peer];
      load.keys.push_back(key);
      load.outcomes.push_back(&deliveries[i]);
    }
  }
  batch->awaited += loads.size();
  for (auto& [peer, load] : loads) {
    record_pusher_.deliver(
        peer, std::move(load.keys),
        [weak = std::weak_ptr(self_), batch,
         outcomes = std::move(load.outcomes)](const std::vector<Delivery>& deliveries) {
          for (std::size_t i = 0; i < outcomes.size(); ++i) *outcomes[i] = deliveries[i];
          if (const auto self = weak.lock()) (*self)->finish_part(*batch);
        });
  }
  finish_part(*batch);
}

void Sweep::finish_part(Batch& batch) {
  if (--batch.awaited > 0) return;
  --under_way_;
  plan_.on_batch_done(batch.placements);
  if (next_step_.is_set()) return;
  next_step_.set(cursor_.is_at_end() ? Duration() : plan_.pause, [this] { step(); });
}

}  // namespace hivekad::dht
