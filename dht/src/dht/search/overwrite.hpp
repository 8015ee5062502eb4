#pragma once

#include <string>
#include <vector>

#include "dht/search/write.hpp"

// What users call: writes that look at what is in their way, and removals.

namespace hivekad::dht {

struct StorePlan {
  /// As for write().
  std::size_t holders = kBucketSize;
  Arrival arrival = Arrival::write;
  /// Wins over whatever is there.
  bool replace = false;
};

/// As write(). A writer's record that is beaten only by removals, or by values that end before it
/// does, is written again so that it wins. Any other defeat says how long the winner lives. A
/// success without a witness is checked by a read, or the record could be lost to an older one.
void store(Searches& searches, std::vector<Record> records, const StorePlan& plan, Duration timeout,
           WriteHandler done);

/// Removes the subkey with this field, or with kNoSubkey all that the key has. The outcomes are
/// those of the removals: one for each signed subkey, and one for all the rest. If there is nothing
/// to remove, or the key cannot be read, there is one, with the read's error.
void remove(Searches& searches, const Id& key, std::string subkey, Duration timeout,
            WriteHandler done);

}  // namespace hivekad::dht
