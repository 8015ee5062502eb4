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
  /// Each bucket's upper bound in seconds, which belongs to it. One more has no bound.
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

/// One kind of DHT request. A batch of keys or records is one request.
struct RequestMetrics {
  /// Peers' requests, by how long this node worked on each.
  Histogram served;
  /// This node's requests that got a reply, by their round trips.
  Histogram answered;
  /// Its others: the peer stayed silent; or it could not be dialled, hung up, or said no.
  std::uint64_t timed_out = 0;
  std::uint64_t failed = 0;
};

/// What a node has counted since it started, in both dialects and with its own upkeep.
struct Metrics {
  RequestMetrics ping;
  RequestMetrics find;
  RequestMetrics put;

  /// The records that peers sent, by the number of the Verdict that each got.
  std::array<std::uint64_t, static_cast<std::size_t>(Verdict::unexplained) + 1> verdicts{};

  /// Reads of its own store that failed, as on a damaged disk.
  std::uint64_t store_read_failures = 0;
  /// Exceptions in hivekad's own code. Each is a bug, and is in the log.
  std::uint64_t internal_errors = 0;

  /// Changes of the routing table.
  std::uint64_t peers_joined = 0;
  std::uint64_t peers_left = 0;

  /// On its TCP connections once they are secured, with calls and what it relays.
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_sent = 0;
};

}  // namespace hivekad
