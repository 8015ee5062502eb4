#include "dht/upkeep/hand_over.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// 4,096 keys in each of a batch's two or three round trips.
constexpr std::size_t kHandOverBatches = 16;
constexpr Duration kFirstHandOverRetry = 50ms;
constexpr Duration kLongestHandOverRetry = 1s;
/// The last peers may have fallen silent because the network is down, so they get time to return.
constexpr Duration kWaitForSilentPeers = 10s;

}  // namespace

void HandOver::start(std::function<void()> done) {
  done_ = std::move(done);
  began_ = context_.environment.now();
  queries_.store.when_written([this] { begin_round(); });
}

std::uint64_t HandOver::records_left() const {
  if (!has_listed_all_) {
    const std::uint64_t held = context_.store.usage().records;
    return held - std::min(held, handed_over_);
  }
  std::uint64_t records = 0;
  for (const auto& [key, left] : left_) records += left.records;
  return records;
}

void HandOver::begin_round() {
  if (records_left() == 0) return done_();
  // Peers that are leaving may know of others that are not, so they are asked once.
  if (queries_.contacts.table().size() == 0 || (rounds_ > 0 && !knows_staying_node())) {
    if (queries_.contacts.has_lost_to_silence(context_.environment.now() - kWaitForSilentPeers)) {
      return next_round_.set(kLongestHandOverRetry / 4, [this] { begin_round(); });
    }
    has_no_successor_ = !queries_.contacts.has_lost_to_silence(began_ - kWaitForSilentPeers);
    return done_();
  }
  ++rounds_;
  KeySelection selection{.everywhere = !has_listed_all_};
  if (selection.everywhere) handed_over_ = 0;
  for (const auto& [key, left] : left_) {
    if (left.is_worth_a_retry) selection.keys.insert(key);
  }
  sweep_.emplace(queries_, record_pusher_,
                 Sweep::Plan{.selection = std::move(selection),
                             .batches_at_once = kHandOverBatches,
                             .on_batch_done = std::bind_front(&HandOver::on_batch, this),
                             .on_end = std::bind_front(&HandOver::end_round, this)});
}

void HandOver::on_batch(const std::vector<Placement>& placements) {
  for (const Placement& placement : placements) {
    const Comparison& comparison = placement.comparison;
    if (placement.count(Delivery::taken) > 0 || (comparison.records == 0 && !comparison.error)) {
      handed_over_ += comparison.records;
      left_.erase(placement.key);
    } else {
      const bool has_no_holder = comparison.holders.empty() && !comparison.error;
      left_[placement.key] = {std::max<std::uint64_t>(comparison.records, 1),
                              has_no_holder || placement.is_worth_a_retry()};
    }
  }
  if (placements.empty() || knows_staying_node() || next_round_.is_set()) return;
  next_round_.set({}, [this] {
    sweep_.reset();
    begin_round();
  });
}

void HandOver::end_round(bool is_complete) {
  sweep_.reset();
  has_listed_all_ = has_listed_all_ || is_complete;
  const bool may_help =
      has_listed_all_ ? std::ranges::any_of(
                            left_, [](const auto& item) { return item.second.is_worth_a_retry; })
                      : queries_.store.health().damage().empty();
  if (!may_help) {
    next_round_.cancel();
    return done_();
  }
  const Duration wait = knows_staying_node()
                            ? context_.back_off(rounds_, kFirstHandOverRetry, kLongestHandOverRetry)
                            : Duration();
  next_round_.set(wait, [this] { begin_round(); });
}

bool HandOver::knows_staying_node() const {
  return !queries_.contacts.nearest(context_.self.id, 1, Contacts::Kind::staying).empty();
}

}  // namespace hivekad::dht
