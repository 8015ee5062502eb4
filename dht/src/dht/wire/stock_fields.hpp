#pragma once

#include <cstdint>

// The field numbers of hivemind's DHT messages. Field 1 of each is an access token, which open
// swarms do not use.

namespace hivekad::dht::stock {

inline constexpr std::uint32_t kNodeId = 1;

namespace ping {
enum : std::uint32_t { kPeer = 2, kValidate = 3 };
}
namespace ping_reply {
enum : std::uint32_t { kPeer = 2, kClock = 4, kAvailable = 5 };
}
namespace store {
enum : std::uint32_t { kKeys = 2, kSubkeys, kValues, kExpirations, kInCache, kPeer };
}
namespace store_reply {
enum : std::uint32_t { kAccepted = 2, kPeer = 3 };
}
namespace find {
enum : std::uint32_t { kKeys = 2, kPeer = 3 };
}
namespace find_reply {
enum : std::uint32_t { kResults = 2, kPeer = 3 };
}
namespace result {
enum : std::uint32_t { kType = 1, kValue, kExpiration, kNodeIds, kPeerIds };
enum Type : std::uint32_t { kAbsent = 0, kPlain = 1, kDictionary = 2 };
}  // namespace result

}  // namespace hivekad::dht::stock
