#include "coordination/events/subscriptions.hpp"

#include "coordination/events/names.hpp"

namespace hivekad::coordination {
namespace {

/// If the farewell fails, the subscription lapses by itself.
constexpr Duration kFarewellTimeout = std::chrono::seconds(3);
/// A sender tells a farewell, which is None, from a subscription that is gone and may come back.
constexpr bool kLingers = true;

}  // namespace

Task<Result<>> Subscriptions::add(std::string topic, WaitOptions wait) {
  if (is_closed_) co_return events_closed();
  if (wait.stop.stop_requested()) co_return call_cancelled();
  const std::vector<std::string> addresses = transport_.addresses();
  if (addresses.empty()) {
    // A node that has stopped has no addresses either, and only a call tells the two apart.
    const WaitOptions no_time{Duration::zero()};
    Result<> is_running = co_await transport_.sleep(no_time);
    if (!is_running) co_return is_running;
    co_return fail(ErrorCode::invalid_argument,
                   "a node that is not listening cannot subscribe to events");
  }
  const Deadline deadline(transport_, wait);
  Result<> outcome = co_await take_turn(wait);
  if (!outcome) co_return outcome;
  if (!leases_.contains(topic)) {
    auto leasing = transport_.keep_alive(
        topic_key(job_, topic), List(1, List(addresses.begin(), addresses.end())),
        {ttl_, bytes_of(transport_.self()), deadline.until(deadline.end()).timeout, kLingers,
         wait.stop});
    auto lease = co_await leasing;
    if (lease) {
      leases_[topic] = std::move(*lease);
    } else {
      outcome = lease.error();
      // Some holders may have it all the same.
      static_cast<void>(say_farewell(std::vector<std::string>(1, topic)));
    }
  }
  end_turn();
  co_return outcome;
}

Task<Result<>> Subscriptions::remove_unless(std::string topic, std::function<bool()> is_wanted) {
  const WaitOptions no_deadline{kForever};
  Result<> has_turn = co_await take_turn(no_deadline);
  if (!has_turn) co_return has_turn;
  if (!is_wanted() && leases_.erase(topic) != 0) {
    auto telling = say_farewell(std::vector<std::string>(1, topic));
    co_await telling;
  }
  end_turn();
  co_return has_turn;
}

Task<Result<>> Subscriptions::close() {
  is_closed_ = true;
  const WaitOptions no_deadline{kForever};
  Result<> has_turn = co_await take_turn(no_deadline);
  if (!has_turn) co_return has_turn;
  std::vector<std::string> topics;
  for (const auto& [topic, lease] : std::exchange(leases_, {})) topics.push_back(topic);
  if (!topics.empty()) co_await say_farewell(topics);
  end_turn();
  co_return has_turn;
}

Task<Result<>> Subscriptions::take_turn(WaitOptions wait) {
  auto waiting = is_free_.wait([this] { return !is_busy_; }, wait);
  Result<> outcome = co_await waiting;
  if (outcome) is_busy_ = true;
  co_return outcome;
}

void Subscriptions::end_turn() {
  is_busy_ = false;
  is_free_.notify();
}

Task<std::vector<StoreResult>> Subscriptions::say_farewell(const std::vector<std::string>& topics) {
  std::vector<Write> writes;
  writes.reserve(topics.size());
  for (const std::string& topic : topics) {
    writes.push_back({topic_key(job_, topic), {}, ttl_, {}, bytes_of(transport_.self())});
  }
  return transport_.store(writes, {kFarewellTimeout});
}

}  // namespace hivekad::coordination
