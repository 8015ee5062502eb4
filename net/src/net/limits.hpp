#pragma once

#include <chrono>
#include <cstddef>

#include <hivekad/limits.hpp>
#include <hivekad/time.hpp>

namespace hivekad::net {

/// How many descriptors this process may open.
std::size_t descriptor_limit();

/// Half of the descriptors that this process may open, and at most 8,192.
std::size_t default_max_connections();

/// Every bound of a Host. A refusal names the field, its value and the amount asked for.
struct Limits {
  /// One more evicts the least recently used idle connection, or is refused if none is idle.
  std::size_t max_connections = default_max_connections();
  /// An idle connection that carried no stream data for this long is closed.
  Duration idle_timeout = std::chrono::minutes(10);

  /// Incoming connections still to be secured. One more replaces the oldest if that has stalled
  /// for a second, and is otherwise refused.
  std::size_t max_handshakes = hivekad::Limits().max_handshakes;
  /// For each address, from its look-up to a secured connection; and again for identify.
  Duration handshake_timeout = std::chrono::seconds(10);
  /// Peers being dialled at once. Further dials wait their turn.
  std::size_t max_dials = 64;
  /// How long an address is tried alone before the peer's next one is tried beside it. All of
  /// its addresses are started within twice this time.
  Duration dial_stagger = std::chrono::milliseconds(250);

  /// Streams on a connection, counted apart for each side that opens them. One more of ours
  /// waits its turn, and one more of the peer's is refused.
  std::size_t max_streams = hivekad::Limits().max_streams;
  /// Bytes waiting to be sent on a connection. A write past it is refused.
  std::size_t max_queued_bytes = std::size_t{32} << 20;
  /// Bytes received on a connection and held for paused readers or as parts of messages. The
  /// stream that passes it is reset.
  std::size_t max_unread_bytes = std::size_t{64} << 20;
  /// A stream's receive window starts at 256 KiB, and grows up to this while data flows.
  std::size_t stream_window = std::size_t{4} << 20;
  /// On a link that needs more, a connection's windows grow by up to this much in all. What they
  /// have grown by is added to max_unread_bytes.
  std::size_t max_extra_window = std::size_t{32} << 20;

  /// Peers in the address book, counted apart for those we met and those we only heard of. One
  /// more replaces the least recently mentioned that is not pinned.
  std::size_t max_known_peers = 8192;
};

}  // namespace hivekad::net
