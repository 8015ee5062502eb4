#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include <hivekad/node.hpp>

#include "net/loop.hpp"

namespace hivekad::tools {

/// The last half hour of a node's rates, so that the status page has charts as soon as it opens.
/// It lives on the loop, which is not the node's.
class History {
 public:
  History(net::Loop& loop, const Node& node);

  Map document() const;

 private:
  /// Of all kinds of request together.
  struct Totals {
    net::Clock::time_point time;
    Histogram served;
    Histogram answered;
    std::uint64_t unanswered = 0;
    std::uint64_t bytes_received = 0;
    std::uint64_t bytes_sent = 0;
  };

  /// Rates are for a second, and latencies in seconds.
  struct Sample {
    UnixTime time;
    double served;
    double sent;
    double unanswered;
    double bytes_received;
    double bytes_sent;
    std::optional<double> round_trip_p50;
    std::optional<double> round_trip_p99;
    std::optional<double> serve_p99;
    std::size_t peers;
    std::uint64_t bytes_stored;
  };

  Totals totals() const;
  void take_sample();

  const Node& node_;
  net::Timer next_sample_;
  Totals last_;
  std::deque<Sample> samples_;
};

}  // namespace hivekad::tools
