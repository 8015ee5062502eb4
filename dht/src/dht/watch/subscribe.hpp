#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "dht/messages.hpp"

namespace hivekad::dht {

class Queries;

/// Two, so that the death of one delays nothing.
inline constexpr std::size_t kPushers = 2;

enum class FanOut {
  /// Asks only the nearest holder, and not for its digest. For the start of a wait for a threshold,
  /// which is usually over before a second holder would be of use.
  quick,
  /// Subscribes at the nearest kPushers, and takes the digests of all holders.
  usual,
  /// Subscribes at all holders, since some of the nearest cannot push.
  wide,
};

struct Subscribed {
  struct Holder {
    PeerId peer;
    std::uint64_t digest = 0;
    bool was_asked = false;
    bool pushes = false;
    bool is_filled = false;
  };

  /// Those that answered, nearest first.
  std::vector<Holder> holders;
  /// What cut the query short.
  std::optional<Error> error;
};

/// Finds the key's holders, and asks some of them to push its changes. A holder takes its digest
/// after it has subscribed us, so whatever is not in the digest comes as a notification.
void subscribe_to_holders(Queries& queries, const Id& key, const Subscription& subscription,
                          FanOut fan_out, std::function<void(Subscribed)> done);

}  // namespace hivekad::dht
