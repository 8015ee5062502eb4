#include "net/host/fair_scheduler.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::net {
namespace {

using namespace std::chrono_literals;

constexpr Duration kSlice = 2ms;
/// A request cannot be interrupted. After one this long its connection rests for as long again, or
/// a peer that asks one thing at a time would get one answer for each of these.
constexpr Duration kHeavyRequest = 5ms;
/// Well within a request timeout.
constexpr Duration kLongestRest = 500ms;
constexpr Duration kContentionLasts = 1s;

}  // namespace

FairScheduler::FairScheduler(Loop& loop, Shared& shared, Task resume)
    : shared_(shared), resume_(std::move(resume)), wait_(loop) {}

bool FairScheduler::may_serve(StreamId stream) {
  if (wait_.pending()) waiting_.insert(stream);
  return !wait_.pending();
}

void FairScheduler::served(Clock::time_point start) {
  const auto now = Clock::now();
  const FairScheduler* before = std::exchange(shared_.last_served, this);
  if (before != nullptr && before != this) shared_.contended_until = now + kContentionLasts;
  const Duration took = now - start;
  spent_ += took;
  if (spent_ < kSlice) return;
  spent_ = {};
  const bool must_rest = took >= kHeavyRequest && start < shared_.contended_until;
  wait_.start(must_rest ? std::min(took, kLongestRest) : Duration(), resume_);
}

std::optional<StreamId> FairScheduler::next_waiting() {
  if (waiting_.empty() || wait_.pending()) return std::nullopt;
  const auto next = waiting_.upper_bound(last_served_);
  last_served_ = waiting_.extract(next != waiting_.end() ? next : waiting_.begin()).value();
  return last_served_;
}

}  // namespace hivekad::net
