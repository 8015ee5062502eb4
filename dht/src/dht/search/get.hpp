#pragma once

#include <vector>

#include "dht/search/read.hpp"

namespace hivekad::dht {

/// The user's read. It is read(), but heeds ReadPlan::wanted. The outcome for a part of a key has
/// only records that readers see. It may take several reads to fill a page, since holders cut
/// their answers by size and count removals too.
void get(Queries& queries, std::vector<Id> keys, const ReadPlan& plan, Duration timeout,
         ReadHandler done);

}  // namespace hivekad::dht
