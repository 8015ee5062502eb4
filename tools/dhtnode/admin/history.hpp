#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>

#include <hivekad/node.hpp>

namespace hivekad::tools::admin {

/// The last half hour of a node's rates, so that the status page has charts as soon as it opens.
/// It lives on the admin server's thread.
class History {
 public:
  static constexpr Duration kPeriod = std::chrono::seconds(5);

  explicit History(const Node& node) : node_(node), last_(totals()) {}

  /// To be called at that period.
  void take_sample();
  Map document() const;

 private:
  /// Of all kinds of request together.
  struct Totals {
    Instant time;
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

  const Node& node_;
  Totals last_;
  std::deque<Sample> samples_;
};

}  // namespace hivekad::tools::admin
