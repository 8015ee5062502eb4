#include "dhtnode/admin/history.hpp"

#include <chrono>
#include <utility>

#include "dhtnode/admin/snapshot.hpp"

namespace hivekad::tools::admin {
namespace {

constexpr std::size_t kMaxSamples = std::chrono::minutes(30) / History::kPeriod;

/// Of what was added to `before` to make `after`, taking each bucket as evenly filled.
std::optional<double> quantile(double share, const Histogram& before, const Histogram& after) {
  if (after.count() <= before.count()) return std::nullopt;
  double rank = share * static_cast<double>(after.count() - before.count());
  double lower = 0;
  for (std::size_t i = 0; i < Histogram::kBounds.size(); ++i) {
    const auto count = static_cast<double>(after.buckets[i] - before.buckets[i]);
    if (rank <= count) return lower + (Histogram::kBounds[i] - lower) * rank / count;
    rank -= count;
    lower = Histogram::kBounds[i];
  }
  return lower;
}

Value or_none(std::optional<double> number) {
  return number ? Value(*number) : Value();
}

}  // namespace

History::Totals History::totals() const {
  const Metrics metrics = node_.metrics();
  Totals totals{.time = Instant::clock::now(),
                .bytes_received = metrics.bytes_received,
                .bytes_sent = metrics.bytes_sent};
  for (const auto& [kind, member] : kRequestKinds) {
    const RequestMetrics& requests = metrics.*member;
    for (std::size_t i = 0; i < totals.served.buckets.size(); ++i) {
      totals.served.buckets[i] += requests.served.buckets[i];
      totals.answered.buckets[i] += requests.answered.buckets[i];
    }
    totals.unanswered += requests.timed_out + requests.failed;
  }
  return totals;
}

void History::take_sample() {
  const Totals now = totals();
  const Totals before = std::exchange(last_, now);
  // A node that is stopping gives zeros.
  const auto rate = [&](std::uint64_t from, std::uint64_t to) {
    return to < from ? 0 : static_cast<double>(to - from) / to_seconds(now.time - before.time);
  };
  const Status status = node_.status();
  if (samples_.size() == kMaxSamples) samples_.pop_front();
  samples_.push_back({.time = unix_now(),
                      .served = rate(before.served.count(), now.served.count()),
                      .sent = rate(before.answered.count() + before.unanswered,
                                   now.answered.count() + now.unanswered),
                      .unanswered = rate(before.unanswered, now.unanswered),
                      .bytes_received = rate(before.bytes_received, now.bytes_received),
                      .bytes_sent = rate(before.bytes_sent, now.bytes_sent),
                      .round_trip_p50 = quantile(0.5, before.answered, now.answered),
                      .round_trip_p99 = quantile(0.99, before.answered, now.answered),
                      .serve_p99 = quantile(0.99, before.served, now.served),
                      .peers = status.peers,
                      .bytes_stored = status.bytes});
}

Map History::document() const {
  List samples;
  for (const Sample& sample : samples_) {
    samples.emplace_back(Map{{"time", sample.time},
                             {"served", sample.served},
                             {"sent", sample.sent},
                             {"unanswered", sample.unanswered},
                             {"bytes_received", sample.bytes_received},
                             {"bytes_sent", sample.bytes_sent},
                             {"round_trip_p50", or_none(sample.round_trip_p50)},
                             {"round_trip_p99", or_none(sample.round_trip_p99)},
                             {"serve_p99", or_none(sample.serve_p99)},
                             {"peers", sample.peers},
                             {"bytes_stored", sample.bytes_stored}});
  }
  return {{"period", to_seconds(kPeriod)}, {"samples", std::move(samples)}};
}

}  // namespace hivekad::tools::admin
