#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "dht/upkeep/sweep.hpp"

namespace hivekad::dht {

/// Sends the records of a node that is leaving to their next holders, until each is on at least one
/// node that is staying, or there is no such node.
class HandOver {
 public:
  HandOver(Queries& queries, RecordPusher& record_pusher)
      : queries_(queries),
        context_(queries.context),
        record_pusher_(record_pusher),
        next_round_(context_.schedule) {}

  /// `done` may be called before this returns.
  void start(std::function<void()> done);

  /// How many records are not known to be on a node that is staying.
  std::uint64_t records_left() const;
  /// Whether that is because the node is the last of its swarm, or all the others are leaving too.
  bool has_no_successor() const { return has_no_successor_; }

 private:
  void begin_round();
  void on_batch(const std::vector<Placement>& placements);
  void end_round(bool is_complete);
  bool knows_staying_node() const;

  Queries& queries_;
  Context& context_;
  RecordPusher& record_pusher_;
  std::function<void()> done_;
  std::optional<Sweep> sweep_;
  Alarm next_round_;
  Instant began_;
  unsigned rounds_ = 0;
  /// Whether every key has been looked at. Until then, only what was handed over can be counted.
  bool has_listed_all_ = false;
  std::uint64_t handed_over_ = 0;
  /// The keys that nobody has taken.
  struct Left {
    std::uint64_t records = 0;
    bool is_worth_a_retry = false;
  };
  std::map<Id, Left> left_;
  bool has_no_successor_ = false;
};

}  // namespace hivekad::dht
