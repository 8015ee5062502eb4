#include "net/limits.hpp"

#include <algorithm>
#include <string_view>

#include <hivekad/errors.hpp>
#include <hivekad/node_options.hpp>
#include <hivekad/value.hpp>

#include "dht/messages.hpp"

namespace hivekad {
namespace {

/// Beside its largest record, a message may hold a batch of others and their contacts.
constexpr std::size_t kUsualMargin = 4 * dht::kBatchBytes;
constexpr std::size_t kLeastMargin = 2 * dht::kBatchBytes;
/// Identify, the DHT and peer routing each need one, and stock peers one for each call.
constexpr std::size_t kLeastStreams = 16;
constexpr std::size_t kMostOfAKind = 1'000'000;
constexpr std::size_t kMostWatches = 10'000'000;
constexpr std::size_t kMostQueuedBytes = std::size_t{1} << 30;

struct Range {
  std::string_view name;
  std::size_t value;
  std::size_t least;
  std::size_t most;
  std::string_view reason;
};

}  // namespace

Result<Limits> effective_limits(Limits limits, const StoreOptions& storage) {
  const std::size_t message =
      limits.max_message_bytes.value_or(limits.max_value_bytes + kUsualMargin);
  const std::size_t queued = limits.max_queued_bytes.value_or(
      std::max(net::Limits().max_queued_bytes, message + kUsualMargin));
  const std::size_t connections = limits.max_connections.value_or(net::default_max_connections());
  const Range ranges[] = {
      {"max_value_bytes", limits.max_value_bytes, 1, Limits::kLargestValueBytes},
      {"max_subkey_bytes", limits.max_subkey_bytes, 1, Limits::kLargestSubkeyBytes},
      {"max_depth", limits.max_depth, 1, Value::kMaxDepth},
      {"max_message_bytes", message,
       limits.max_value_bytes + limits.max_subkey_bytes + kLeastMargin,
       Limits::kLargestMessageBytes,
       ": a message needs room for max_value_bytes, max_subkey_bytes and 2 MiB"},
      {"max_queued_bytes", queued, message + kUsualMargin, kMostQueuedBytes,
       ": a queue needs room for max_message_bytes and 4 MiB"},
      {"max_connections", connections, 1, net::descriptor_limit(),
       ": each takes a descriptor, and `ulimit -n` bounds those"},
      {"max_handshakes", limits.max_handshakes, 1, kMostOfAKind},
      {"max_streams", limits.max_streams, kLeastStreams, kMostOfAKind},
      {"max_subnet_contacts", limits.max_subnet_contacts, 1, dht::kBucketSize},
      {"max_watches", limits.max_watches, 0, kMostWatches},
      {"max_buffered_bytes", limits.max_buffered_bytes, kLeastMargin, SIZE_MAX / 2},
      {"max_key_bytes", storage.max_key_bytes, 1, dht::kLargestKeyBytes,
       ": every node has to be able to read a whole key"},
  };
  for (const auto& [name, value, least, most, reason] : ranges) {
    if (value >= least && value <= most) continue;
    return fail(ErrorCode::invalid_argument, "{} must be from {} to {}, not {}{}", name, least,
                most, value, reason);
  }
  if (limits.max_lifetime <= Duration::zero()) {
    return fail(ErrorCode::invalid_argument, "max_lifetime must be above zero, not {} s",
                to_seconds(limits.max_lifetime));
  }
  limits.max_message_bytes = message;
  limits.max_queued_bytes = queued;
  limits.max_connections = connections;
  return limits;
}

}  // namespace hivekad
