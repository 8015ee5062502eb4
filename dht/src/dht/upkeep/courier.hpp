#pragma once

#include <functional>
#include <vector>

#include "dht/peers/requests.hpp"

namespace hivekad::dht {

/// Sends a peer our records of these keys, one bounded request at a time. `done` is told whether
/// the peer answered them all, and may be called before this returns.
void deliver(Context& context, Requests& requests, const PeerId& to, std::vector<Id> keys,
             std::function<void(bool delivered)> done);

}  // namespace hivekad::dht
