#pragma once

#include <string>
#include <vector>

#include "dht/search/write.hpp"

// The user's stores and removals, which may read the key first to see what they have to beat.

namespace hivekad::dht {

/// As write(). A writer's record that is beaten only by removals, or by values that end before it
/// does, is written again so that it wins. Any other defeat says how long the winner lives. A
/// success without a witness is checked by a read, or the record could be lost to an older one.
void store(Queries& queries, std::vector<Record> records, const StorePlan& plan, Duration timeout,
           WriteHandler done);

/// Removes the subkey with this field, or with kNoSubkey all that the key has. The outcomes are
/// those of the removals: one for each signed subkey, and one for all the rest. If there is nothing
/// to remove, or the key cannot be read, there is one, with the read's error.
void remove(Queries& queries, const Id& key, std::string subkey, Duration timeout,
            WriteHandler done, const std::stop_token& stop);

}  // namespace hivekad::dht
