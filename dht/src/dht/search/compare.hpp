#pragma once

#include <functional>
#include <map>
#include <vector>

#include "dht/messages.hpp"

namespace hivekad::dht {

class Searches;

/// For each peer, the keys that it should hold and has another version of than ours, or none.
using Differences = std::map<PeerId, std::vector<Id>>;

/// Finds the holders of keys that we have, and compares digests with them. The handler gets the
/// error that cut the search short, if any, beside what was found until then.
void compare(Searches& searches, std::vector<Id> keys,
             std::function<void(Differences, const Error*)> done);

}  // namespace hivekad::dht
