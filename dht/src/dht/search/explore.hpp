#pragma once

#include <functional>
#include <vector>

#include "dht/messages.hpp"

namespace hivekad::dht {

class Queries;

struct Exploration {
  std::vector<Id> places;
  /// How many of the peers nearest to each place to hear from.
  std::size_t width = kBucketSize;
  /// Starts from these alone instead of the routing table. That finds the part of the swarm which
  /// they know, even if the table leads only to another.
  std::vector<Contact> starting_points;
  /// Somebody is waiting for it, so others are asked in the place of slow peers.
  bool is_urgent = false;
  /// Looks among the nodes that are filled, and passes over all others.
  bool wants_filled = false;
};

/// Looks ids up in order to fill routing tables: ours, and those of the peers that are asked.
/// `done` gets the nearest peers that answered, for each of `places` in turn.
void explore(Queries& queries, Exploration exploration,
             std::function<void(std::vector<Contact>)> done);

}  // namespace hivekad::dht
