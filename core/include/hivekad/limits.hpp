#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include <hivekad/time.hpp>

namespace hivekad {

/// Bounds on what a node accepts from its callers and its peers. A refusal names the field, its
/// value and the amount asked for. Reads ignore these bounds, so a node can read any record that a
/// node with higher limits holds.
struct Limits {
  /// The highest values that the fields below may have. Every node accepts replies of this size.
  static constexpr std::size_t kLargestValueBytes = std::size_t{48} << 20;
  static constexpr std::size_t kLargestSubkeyBytes = std::size_t{1} << 20;
  static constexpr std::size_t kLargestMessageBytes = std::size_t{60} << 20;

  /// The size of a value's msgpack and its signature, if any. At most 48 MiB.
  std::size_t max_value_bytes = std::size_t{8} << 20;
  /// The size of a subkey's msgpack. At most 1 MiB.
  std::size_t max_subkey_bytes = std::size_t{16} << 10;
  /// How deeply lists, maps and tuples may nest in a value or a subkey. At most Value::kMaxDepth.
  std::size_t max_depth = 128;
  /// How far in the future a record's expiration may be.
  Duration max_lifetime = kForever;
  /// The size of one request from a peer. If unset, max_value_bytes plus 4 MiB. At most 60 MiB.
  std::optional<std::size_t> max_message_bytes;

  /// At this limit, a new connection closes an idle one, or is refused if none is idle. If unset,
  /// it is half of the file descriptors that the process may open, and at most 8,192.
  std::optional<std::size_t> max_connections;
  /// Incoming connections whose handshake has not finished.
  std::size_t max_handshakes = 128;
  /// Streams that each side may open on one connection.
  std::size_t max_streams = 1024;
  /// Bytes waiting to be sent on one connection. If unset, the larger of 32 MiB and
  /// max_message_bytes plus 4 MiB.
  std::optional<std::size_t> max_queued_bytes;

  /// How many of the 20 contacts in a routing-table bucket may come from one public IPv4 /24 or
  /// IPv6 /48. If NodeOptions::replicas is higher, that applies instead.
  std::size_t max_subnet_contacts = 10;

  /// How many watches the node pushes changes to. One peer may have a quarter of them. Further
  /// watchers have to poll.
  std::size_t max_watches = 65'536;

  /// One memory budget for all connections. It covers replies waiting to be sent, records waiting
  /// for the disk, and the decoded items of handlers' requests. When it is spent, replies and calls
  /// of over 64 KiB wait for room.
  std::size_t max_buffered_bytes = std::size_t{128} << 20;
};

}  // namespace hivekad
