#pragma once

#include <functional>
#include <vector>

#include "dht/messages.hpp"

namespace hivekad::dht {

class Searches;

struct Exploration {
  std::vector<Id> places;
  /// How many of the peers nearest to each place to hear from.
  std::size_t width = kBucketSize;
  /// Starts from these alone instead of the routing table. That finds the part of the swarm which
  /// they know, even if the table leads only to another.
  std::vector<Contact> starting_points;
  /// Somebody is waiting for it, so others are asked in the place of slow peers.
  bool is_urgent = false;
};

/// Looks places up for the sake of the routing tables: ours, and those of the peers asked.
void explore(Searches& searches, Exploration exploration, std::function<void()> done);

}  // namespace hivekad::dht
