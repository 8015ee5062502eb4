#include "models/sharing/seats.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::models {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLeastSeats = 12;
/// At this rate, a connection's least window is 60 ms of traffic, which fits into a usual buffer.
constexpr double kBytesPerSecondOfASeat = 100'000;
constexpr Duration kRatePeriod = 500ms;
constexpr Duration kTurn = 5s;
/// Longer than a fetcher's pause before it asks again.
constexpr Duration kLongestAbsence = 2s;

}  // namespace

bool Seats::admit(Fetcher fetcher, std::size_t bytes, Instant now) {
  const std::size_t seats = count(now);
  if (!waiting_.empty() || seated_.size() >= seats) {
    std::erase_if(seated_, [&](const auto& it) {
      return now - it.second.taken > kTurn || now - it.second.last_used > kLongestAbsence;
    });
  }
  if (!seated_.contains(fetcher) && std::ranges::count(waiting_, fetcher) == 0) {
    waiting_.push_back(fetcher);
  }
  for (; !waiting_.empty() && seated_.size() < seats; waiting_.pop_front()) {
    seated_[waiting_.front()] = {now, now};
  }
  const auto seat = seated_.find(fetcher);
  if (seat == seated_.end()) return false;
  seat->second.last_used = now;
  bytes_in_period_ += bytes;
  return true;
}

void Seats::on_gone(Fetcher fetcher) {
  seated_.erase(fetcher);
  std::erase(waiting_, fetcher);
}

/// While the link has room, each seat carries more than its share, so their number grows.
std::size_t Seats::count(Instant now) {
  if (now - period_began_ >= kRatePeriod) {
    const auto bytes = static_cast<double>(std::exchange(bytes_in_period_, 0));
    bytes_per_second_ = bytes / to_seconds(now - std::exchange(period_began_, now));
  }
  const double so_far = static_cast<double>(bytes_in_period_) / to_seconds(kRatePeriod);
  const double rate = std::max(bytes_per_second_, so_far);
  return std::max(kLeastSeats, static_cast<std::size_t>(rate / kBytesPerSecondOfASeat));
}

}  // namespace hivekad::models
