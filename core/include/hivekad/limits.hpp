#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include <hivekad/time.hpp>

namespace hivekad {

/// What a node takes from its callers and its peers. A refusal names the field, its value and the
/// amount asked for. Reading is not bound by these, so any node can read what a wider one holds.
struct Limits {
  /// The most that the fields below may be set to. Every node takes replies of this size.
  static constexpr std::size_t kLargestValueBytes = std::size_t{48} << 20;
  static constexpr std::size_t kLargestSubkeyBytes = std::size_t{1} << 20;
  static constexpr std::size_t kLargestMessageBytes = std::size_t{60} << 20;

  /// As msgpack, with any signature. At most 48 MiB.
  std::size_t max_value_bytes = std::size_t{8} << 20;
  /// As msgpack. At most 1 MiB.
  std::size_t max_subkey_bytes = std::size_t{16} << 10;
  /// Of the lists, maps and tuples in a value or a subkey. At most Value::kMaxDepth.
  std::size_t max_depth = 128;
  /// From now to a record's expiration.
  Duration max_lifetime = kForever;
  /// One request from a peer. If unset, max_value_bytes and 4 MiB. At most 60 MiB.
  std::optional<std::size_t> max_message_bytes;

  /// One more closes an idle one. If unset, half of the descriptors that the process may open, and
  /// at most 8,192.
  std::optional<std::size_t> max_connections;
  /// Incoming connections that are still to be secured.
  std::size_t max_handshakes = 128;
  /// On one connection, for each side.
  std::size_t max_streams = 1024;
  /// Waiting to be sent on one connection. If unset, 32 MiB, or max_message_bytes and 4 MiB if that
  /// is more.
  std::optional<std::size_t> max_queued_bytes;

  /// Contacts from one public IPv4 /24 or IPv6 /48 in each bucket of the routing table, which has
  /// 20 places. It never counts as less than NodeOptions::replicas.
  std::size_t max_subnet_contacts = 10;

  /// Watches that the node pushes changes to, a quarter of them for one peer. Any more have to
  /// poll.
  std::size_t max_watches = 65'536;

  /// Memory over all connections, for replies that wait to be sent, records that wait for the disk,
  /// and the items of the values that handlers are given. Past it, whatever is large waits its
  /// turn.
  std::size_t max_buffered_bytes = std::size_t{128} << 20;
};

}  // namespace hivekad
