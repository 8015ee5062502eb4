#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "dht/upkeep/sweep.hpp"

namespace hivekad::dht {

/// Keeps our records on the nodes nearest to their keys while nodes come and go. A change starts a
/// sweep over just those keys for which the node that changed is, or was, among the nearest.
class Replicator {
 public:
  /// `on_surplus` hears of each key that we have, and that enough nearer nodes should hold.
  Replicator(Queries& queries, RecordPusher& record_pusher,
             std::function<void(const Id&)> on_surplus);

  /// A node at this place has joined, restarted or left.
  void on_change(const Id& place);

  /// Checks received records for signs that their sender missed a holder, which no change in our
  /// routing table might ever reveal. The signs are a record that we should not hold, and a repair
  /// from a node that is not a holder.
  void on_received(const PeerId& from, const Put& put);

  /// Answers Ping::fill with Pong::fill.
  FillTicket fill(const Contact& asker, FillTicket ticket);

  /// For a node that has stopped holding records.
  void sweep_all();
  void stop();

 private:
  void plan_soon();
  void plan(Duration delay);
  void begin();
  void on_batch(const std::vector<Placement>& placements);
  void on_end(bool is_complete);

  Queries& queries_;
  Context& context_;
  RecordPusher& record_pusher_;
  std::function<void(const Id&)> on_surplus_;
  KeySelection pending_;
  std::optional<Sweep> sweep_;
  /// That of the sweep under way.
  KeySelection selection_;
  Alarm next_sweep_;
  unsigned failed_sweeps_ = 0;
  /// The next sweep does not wait for changes to settle.
  bool is_hurried_ = false;
  bool is_stopped_ = false;

  /// What has gone wrong in the sweep under way.
  struct Failures {
    bool has_any = false;
    /// Some keys were not even compared, so any holder may lack them.
    bool has_missed_keys = false;
    std::set<PeerId> unreached;
  };
  Failures failures_;

  /// Sweeps are numbered from a random start, so that a ticket from our last run is not valid.
  const FillTicket first_ticket_;
  FillTicket next_ticket_ = first_ticket_;
  /// All sweeps before this one have done their work, except towards the peers in `unreached_`.
  FillTicket first_open_ticket_ = first_ticket_;
  std::set<PeerId> unreached_;
};

}  // namespace hivekad::dht
