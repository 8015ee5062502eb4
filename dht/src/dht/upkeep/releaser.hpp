#pragma once

#include <optional>
#include <span>
#include <unordered_set>
#include <vector>

#include "dht/upkeep/sweep.hpp"

namespace hivekad::dht {

/// Deletes our copies of the keys for which we are no longer among the nearest nodes. A copy is
/// deleted only when every holder of its key is filled, and has just shown or confirmed that it has
/// those records.
class Releaser {
 public:
  Releaser(Queries& queries, RecordPusher& record_pusher)
      : queries_(queries),
        context_(queries.context),
        record_pusher_(record_pusher),
        next_sweep_(context_.schedule) {}

  void add(const Id& key);
  /// What we have stored since a comparison began was not a part of it.
  void on_put(std::span<const Record> records);
  /// Whether we may be about to give the key up, and so cannot vouch for it.
  bool is_releasing(const Id& key) const { return unchanged_.contains(key); }

  void stop();

 private:
  void plan();
  void begin();
  void on_batch(const std::vector<Placement>& placements);
  void erase(std::vector<Id> keys);

  Queries& queries_;
  Context& context_;
  RecordPusher& record_pusher_;
  KeySelection pending_;
  std::optional<Sweep> sweep_;
  /// The keys under way for which nothing has been stored since.
  std::unordered_set<Id> unchanged_;
  Alarm next_sweep_;
  unsigned fruitless_sweeps_ = 0;
  bool is_stopped_ = false;
};

}  // namespace hivekad::dht
