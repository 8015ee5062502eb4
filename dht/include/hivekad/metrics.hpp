#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include <hivekad/record.hpp>
#include <hivekad/time.hpp>

namespace hivekad {

/// Durations, counted in fixed buckets.
struct Histogram {
  /// Each bucket's inclusive upper bound, in seconds. One last bucket counts all longer durations.
  static constexpr std::array kBounds = {0.00001, 0.000025, 0.00005, 0.0001, 0.00025, 0.0005, 0.001,
                                         0.0025,  0.005,    0.01,    0.025,  0.05,    0.1,    0.25,
                                         0.5,     1.0,      2.5,     5.0,    10.0};

  std::array<std::uint64_t, kBounds.size() + 1> buckets{};
  double total_seconds = 0;

  void add(Duration duration) {
    const double seconds = to_seconds(duration);
    ++buckets[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
    total_seconds += seconds;
  }

  std::uint64_t count() const {
    return std::accumulate(buckets.begin(), buckets.end(), std::uint64_t{0});
  }
};

/// The metrics of one kind of DHT request. A batch of keys or records counts as one request.
struct RequestMetrics {
  /// How long this node worked on each request from a peer.
  Histogram served;
  /// The round-trip times of this node's own requests that got a reply.
  Histogram answered;
  /// This node's requests that got no reply. In `timed_out` the peer stayed silent, and in `failed`
  /// it could not be dialled, disconnected or refused the request.
  std::uint64_t timed_out = 0;
  std::uint64_t failed = 0;
};

/// What a node has counted since it started, over both hivekad's and hivemind's DHT protocol.
/// Background traffic, such as repair and pings, is included.
struct Metrics {
  RequestMetrics ping;
  RequestMetrics find;
  RequestMetrics put;

  /// How many records from peers got each Verdict, indexed by the verdict's number.
  std::array<std::uint64_t, static_cast<std::size_t>(Verdict::unexplained) + 1> verdicts{};

  /// Failed reads of the node's own store, as on a damaged disk.
  std::uint64_t store_read_failures = 0;
  /// Exceptions in hivekad's own code. Each is a bug, and is in the log.
  std::uint64_t internal_errors = 0;

  /// How many peers have entered and left the routing table.
  std::uint64_t peers_joined = 0;
  std::uint64_t peers_left = 0;

  /// Bytes on TCP connections after their handshakes, including Endpoint calls and relayed traffic.
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_sent = 0;
};

}  // namespace hivekad
