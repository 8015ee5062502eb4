#include "dht/watch/watch.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

/// Passes grow rarer from the first of each pair to the second, while they find nothing new.
constexpr Duration kShortestPoll = 100ms;
constexpr Duration kLongestPoll = 1s;
constexpr Duration kShortestCheck = 1s;
constexpr Duration kLongestCheck = 10s;
/// A node with many watches starts with rarer checks, which would else delay its notifications.
constexpr Duration kBetweenChecksOfNode = 10ms;
/// Outlasts the longest wait and a pass that times out.
constexpr Duration kLease = 45s;
constexpr Duration kReadTimeout = 30s;
/// Looking for expired records walks over all, so those of one moment are taken together.
constexpr double kSecondsBetweenExpiries = 0.01;
/// The system's clock may be set while we wait.
constexpr double kSecondsBetweenLooksAtClock = 10;
/// A few seconds of signatures.
constexpr std::size_t kMaxUnchecked = 1 << 16;

}  // namespace

Watch::Watch(Queries& queries, const Joiner& joiner, std::function<std::size_t()> count_watches,
             WatchId id, Terms terms)
    : queries_(queries),
      context_(queries.context),
      joiner_(joiner),
      count_watches_(std::move(count_watches)),
      id_(id),
      terms_(std::move(terms)),
      threshold_(terms_.min_subkeys),
      fan_out_(threshold_ == 0 ? FanOut::usual : FanOut::quick),
      next_pass_(context_.schedule),
      expiry_(context_.schedule),
      next_slice_(context_.schedule) {}

void Watch::stop() {
  for (const PeerId& peer : pushers_) dismiss(peer);
}

void Watch::dismiss(const PeerId& pusher) {
  const Find farewell{.keys = {{terms_.key}}, .subscription = Subscription{id_}};
  if (pusher == context_.self.peer) {
    static_cast<void>(queries_.server.find(pusher, context_.sender(), farewell, 0));
  } else {
    queries_.requests.send(pusher, farewell, {});
  }
}

std::optional<std::vector<Change>> Watch::take() {
  if (!is_open_ || !view_.has_changes()) return std::nullopt;
  return view_.take();
}

void Watch::on_notification(const PeerId& from, Notification notification) {
  // Checking has fallen so far behind that reading the key is cheaper.
  if (unchecked_.size() > kMaxUnchecked) {
    pass_soon();
  } else {
    std::ranges::move(notification.records, std::back_inserter(unchecked_));
  }
  if (notification.is_overflow || threshold_ != 0) {
    // That subscription is over, and any others with a threshold soon will be.
    std::erase_if(pushers_, [&](const PeerId& peer) { return peer == from || threshold_ != 0; });
    is_whole_ = is_whole_ || !notification.is_overflow;
    threshold_ = 0;
    pass_soon();
  }
  if (!next_slice_.is_set()) check_slice();
}

void Watch::on_link_lost(const PeerId& peer) {
  if (std::erase(pushers_, peer) != 0) pass_soon();
}

void Watch::pass() {
  is_passing_ = true;
  if (threshold_ == 0 || pushers_.empty() || pushers_[0] == context_.self.peer) return subscribe();
  // The pusher may be sending us the whole key, and each new subscription would then bring it once
  // more. Its answer to a ping comes after that notification.
  const auto on_outcome = [weak = weak_from_this()](const Result<Reply>& /*reply*/) {
    if (const auto self = weak.lock()) self->subscribe();
  };
  queries_.requests.send(pushers_[0], Ping{}, {on_outcome});
}

void Watch::subscribe() {
  is_next_pass_urgent_ = false;
  last_pass_ = context_.environment.now();
  subscribe_to_holders(queries_, terms_.key, {id_, threshold_, kLease}, fan_out_,
                       [weak = weak_from_this()](const Subscribed& outcome) {
                         if (const auto self = weak.lock()) self->on_subscribed(outcome);
                       });
}

void Watch::on_subscribed(const Subscribed& outcome) {
  const auto& holders = outcome.holders;
  const bool was_quick = fan_out_ == FanOut::quick;
  const std::vector<PeerId> former = std::exchange(pushers_, {});
  bool is_any_mute = false;
  bool is_any_unasked = was_quick;
  for (const Subscribed::Holder& holder : holders) {
    if (holder.pushes) pushers_.push_back(holder.peer);
    if (!holder.was_asked && std::ranges::count(former, holder.peer) != 0) dismiss(holder.peer);
    is_any_mute = is_any_mute || (holder.was_asked && !holder.pushes);
    is_any_unasked = is_any_unasked || !holder.was_asked;
  }
  const bool needs_more = is_any_unasked && pushers_.size() < std::min(kPushers, holders.size());
  // A notification has overtaken the replies, and the subscriptions ended with it.
  if (was_quick && threshold_ == 0) pushers_.clear();
  fan_out_ = is_any_mute || needs_more ? FanOut::wide : FanOut::usual;
  is_next_pass_urgent_ = is_next_pass_urgent_ || needs_more;

  const bool heard_others = std::ranges::any_of(
      holders, [&](const Subscribed::Holder& holder) { return holder.peer != context_.self.peer; });
  last_error_ = outcome.error;
  if (!last_error_ && !heard_others && !can_trust_ourselves()) {
    last_error_ = {ErrorCode::unreachable, "no peer could be reached"};
  }
  if (last_error_ || was_quick) return end_pass(false);

  // A pusher that has all that the others have will tell us when it is enough.
  const auto differ = [](const auto& one, const auto& other) { return one.digest != other.digest; };
  if (threshold_ != 0 && !pushers_.empty() &&
      std::ranges::adjacent_find(holders, differ) == holders.end()) {
    return end_pass(false);
  }

  view_.drop_expired(context_.environment.unix_now());
  const auto agrees = [&](const Subscribed::Holder& holder) {
    return holder.digest == view_.digest();
  };
  const bool has_witness =
      is_whole_ || std::ranges::any_of(holders, &Subscribed::Holder::is_filled);
  if (has_witness && std::ranges::all_of(holders, agrees)) return end_pass(true);
  read(queries_, {terms_.key}, kLatest, kReadTimeout,
       [weak = weak_from_this()](std::vector<ReadOutcome> outcomes) {
         if (const auto self = weak.lock()) self->on_read(std::move(outcomes[0]));
       });
}

void Watch::on_read(ReadOutcome outcome) {
  const std::uint64_t before = view_.digest();
  absorb(std::move(outcome.records));
  if (view_.digest() != before) quiet_passes_ = 0;
  const ErrorCode code = outcome.error ? outcome.error->code : ErrorCode::not_found;
  const bool is_whole =
      code == ErrorCode::not_found || (code == ErrorCode::unreachable && can_trust_ourselves());
  if (!is_whole) last_error_ = std::move(outcome.error);
  end_pass(is_whole);
}

void Watch::end_pass(bool has_state) {
  is_passing_ = false;
  is_whole_ = is_whole_ || has_state;
  ++quiet_passes_;
  next_pass_.set(wait_for_next_pass(), [this] { pass(); });
  if (is_next_pass_urgent_) pass_soon();
  report();
}

Duration Watch::wait_for_next_pass() const {
  if (pushers_.empty() || last_error_)
    return context_.back_off(quiet_passes_, kShortestPoll, kLongestPoll);
  const Duration turn = kBetweenChecksOfNode * static_cast<Duration::rep>(count_watches_());
  return context_.back_off(quiet_passes_, std::clamp(turn, kShortestCheck, kLongestCheck),
                           kLongestCheck);
}

void Watch::pass_soon() {
  is_next_pass_urgent_ = true;
  quiet_passes_ = 0;
  if (is_passing_) return;
  next_pass_.set(last_pass_ + kShortestPoll - context_.environment.now(), [this] { pass(); });
}

/// A node that was given no seeds is a whole swarm. One that has lost its peers knows nothing.
bool Watch::can_trust_ourselves() const {
  return context_.holds_records && joiner_.is_healthy();
}

void Watch::check_slice() {
  const UnixTime now = context_.environment.unix_now();
  std::vector<Record> valid;
  for (std::size_t signatures = 0; !unchecked_.empty() && signatures < kSignaturesInSlice;) {
    Record record = std::move(unchecked_.front());
    unchecked_.pop_front();
    if (record.key != terms_.key || view_.entry().contains(record)) continue;
    if (has_owner(record.subkey)) ++signatures;
    if (queries_.filter.is_readable(record, now)) valid.push_back(std::move(record));
  }
  if (!unchecked_.empty()) next_slice_.set({}, [this] { check_slice(); });
  absorb(std::move(valid));
  report();
}

void Watch::absorb(std::vector<Record> records) {
  const UnixTime now = context_.environment.unix_now();
  for (Record& record : records) view_.merge(std::move(record), now);
  if (view_.next_end() < next_end_) plan_expiry();
}

void Watch::plan_expiry() {
  next_end_ = view_.next_end();
  if (next_end_ == -kNever) return;
  const std::chrono::duration<double> wait(std::clamp(next_end_ - context_.environment.unix_now(),
                                                      kSecondsBetweenExpiries,
                                                      kSecondsBetweenLooksAtClock));
  expiry_.set(std::chrono::ceil<Duration>(wait), [this] {
    view_.drop_expired(context_.environment.unix_now());
    plan_expiry();
    report();
  });
}

void Watch::report() {
  if (!is_open_ && is_whole_ && unchecked_.empty() && view_.live_subkeys() >= terms_.min_subkeys) {
    is_open_ = true;
    if (std::exchange(threshold_, 0) != 0) pass_soon();
  }
  if (is_open_ && view_.has_changes()) terms_.on_change();
}

}  // namespace hivekad::dht
