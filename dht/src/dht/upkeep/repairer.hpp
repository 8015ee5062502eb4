#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "dht/search/compare.hpp"
#include "dht/search/search.hpp"

namespace hivekad::dht {

/// Keeps our records on the nodes nearest to their keys while nodes come and go. A change starts a
/// sweep over just those keys for which the node that changed is, or was, among the nearest. The
/// sweep compares digests with each key's holders, and sends records only where they differ.
class Repairer {
 public:
  explicit Repairer(Searches& searches)
      : searches_(searches), context_(searches.context), next_step_(context_.schedule) {}

  /// A node at this place has joined, restarted or left.
  void on_change(const Id& place);

  /// We have been sent records. Some show that a holder was missed, which no change in our table
  /// might ever bring to light: those that we should not hold, and repairs from one who should not.
  void on_received(const PeerId& from, const Put& put);

  /// Sweeps over all keys without a pause, for a node that has stopped holding records.
  void hand_over(std::function<void()> done);

 private:
  /// The ids that share their first `bits` bits with `first`, which is the least of them.
  struct Range {
    Id first;
    std::size_t bits = 0;
  };

  struct Changes {
    std::vector<Id> places;
    std::set<Id> keys;
    bool everywhere = false;

    bool empty() const { return places.empty() && keys.empty() && !everywhere; }
    void add_place(const Id& place);
    void add_key(const Id& key);
  };

  struct Sweep {
    Changes changes;
    /// Disjoint. The last is under way, and its `first` is how far it has got.
    std::vector<Range> ranges;
    /// Comparisons and deliveries that the present step waits for.
    std::size_t awaited = 0;
    std::vector<std::function<void()>> waiters;
  };

  void plan_soon();
  void plan(Duration delay);
  bool is_sweep_over() const { return sweep_->ranges.empty() && sweep_->changes.keys.empty(); }
  void retry(const std::vector<Id>& keys);
  void begin();
  void step();
  void send(const Differences& differences);
  void finish_part();
  std::vector<Id> next_keys();
  Range reach_of(const Id& place) const;
  bool is_affected(const Id& key) const;

  Searches& searches_;
  Context& context_;
  Changes pending_;
  std::vector<std::function<void()>> waiters_;
  std::optional<Sweep> sweep_;
  unsigned failed_sweeps_ = 0;
  bool has_failed_ = false;
  Alarm next_step_;
};

}  // namespace hivekad::dht
