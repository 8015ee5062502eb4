#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "dht/search/compare.hpp"
#include "dht/search/query.hpp"
#include "dht/upkeep/key_cursor.hpp"
#include "dht/upkeep/record_pusher.hpp"

namespace hivekad::dht {

/// Where our records of one key are, after a sweep has been over it.
struct Placement {
  Id key;
  Comparison comparison;
  /// One for each of the comparison's holders.
  std::vector<Delivery> deliveries;

  std::size_t count(Delivery outcome) const;
  /// Whether another try may bring them to more holders.
  bool is_worth_a_retry() const;
};

/// Goes over some of our keys, a batch at a time. It compares digests with each key's holders, and
/// sends records only where they differ. Destroying it ends it, also from inside `on_end`.
class Sweep {
 public:
  struct Plan {
    KeySelection selection;
    std::size_t batches_at_once = 1;
    /// Between the end of a batch and the start of the next.
    Duration pause{};
    /// Called before our copies of the keys are read. It may be empty.
    std::function<void(const std::vector<Id>&)> on_batch_begun;
    std::function<void(const std::vector<Placement>&)> on_batch_done;
    /// Told whether all of the selected keys could be listed.
    std::function<void(bool is_complete)> on_end;
  };

  /// No handler runs before this returns.
  Sweep(Queries& queries, RecordPusher& record_pusher, Plan plan);

 private:
  struct Batch;

  void step();
  void send(const std::shared_ptr<Batch>& batch);
  void finish_part(Batch& batch);

  Queries& queries_;
  RecordPusher& record_pusher_;
  KeyCursor cursor_;
  const Plan plan_;
  std::size_t under_way_ = 0;
  Alarm next_step_;
  /// Queries and deliveries hold it weakly, and so learn that the sweep is gone.
  const std::shared_ptr<Sweep*> self_ = std::make_shared<Sweep*>(this);
};

}  // namespace hivekad::dht
