#include "coordination/events/listener.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "coordination/events/names.hpp"
#include "coordination/shapes.hpp"

namespace hivekad::coordination {
namespace {

/// If the farewell fails, the subscription lapses by itself.
constexpr Duration kFarewellTimeout = std::chrono::seconds(3);
/// A sender tells a farewell, which is None, from a subscription that is gone and may come back.
constexpr bool kLingers = true;
/// Taking a batch is quick, unless the inbox is full.
constexpr std::size_t kThreads = 8;

}  // namespace

Listener::Listener(Node& node, EventsOptions options)
    : node_(node), options_(std::move(options)), endpoint_(node, {.max_threads = kThreads}) {}

Result<> Listener::start() {
  const auto added =
      endpoint_.add_handler(events_handler(options_.job), std::bind_front(&Inbox::accept, &inbox_));
  if (added || added.error().code != ErrorCode::invalid_argument) return added;
  return fail(ErrorCode::invalid_argument, "this node has the Events of job {} already",
              quote(options_.job));
}

Result<Events::HandlerId> Listener::on(const std::string& topic, Events::Handler handler,
                                       bool is_once, Duration timeout) {
  if (const auto sound = check_topic(topic); !sound) return sound.error();
  if (!handler) return fail(ErrorCode::invalid_argument, "the handler is empty");
  const std::lock_guard subscribing(subscribing_);
  if (is_closed_) return events_closed();
  if (!dispatcher_.joinable())
    dispatcher_ = std::jthread(std::bind_front(&Listener::dispatch, this));

  // The handler comes first, since an event may be quicker than the end of the store.
  std::unique_lock lock(mutex_);
  const Events::HandlerId id = ++last_id_;
  handlers_[id] = {topic, std::make_shared<const Events::Handler>(std::move(handler)), is_once};
  lock.unlock();
  if (leases_.contains(topic)) return id;

  const std::vector<std::string> addresses = node_.addresses();
  Result<Lease> lease =
      fail(ErrorCode::invalid_argument, "a node that is not listening cannot subscribe to events");
  if (!addresses.empty()) {
    lease = node_.keep_alive(topic_key(options_.job, topic),
                             List(1, List(addresses.begin(), addresses.end())),
                             {options_.ttl, bytes_of(node_.peer_id()), timeout, kLingers});
  }
  if (!lease) {
    remove(id);
    return lease.error();
  }
  leases_[topic] = std::move(*lease);
  return id;
}

bool Listener::off(Events::HandlerId id) {
  const auto topic = remove(id);
  if (topic) unsubscribe_if_unused(*topic);
  return topic.has_value();
}

void Listener::close() {
  std::unique_lock subscribing(subscribing_);
  is_closed_ = true;
  std::vector<Write> farewells;
  farewells.reserve(leases_.size());
  for (const auto& [topic, lease] : std::exchange(leases_, {})) {
    farewells.push_back(
        {topic_key(options_.job, topic), {}, options_.ttl, {}, bytes_of(node_.peer_id())});
  }
  // Stopped before the lock is let go, and joined after, since a handler may be waiting for it.
  std::jthread dispatcher = std::move(dispatcher_);
  dispatcher.request_stop();
  subscribing.unlock();
  if (!farewells.empty()) node_.store_many(farewells, {kFarewellTimeout});
  dispatcher = {};
  endpoint_.close();
}

void Listener::dispatch(const std::stop_token& stop) {
  // A count of missed events waits for the sender's next event that has a handler.
  std::map<PeerId, std::uint64_t> untold;
  while (auto arrived = inbox_.take(stop)) {
    auto& [packed, sender, missed] = *arrived;
    if (const auto earlier = untold.extract(sender)) missed += earlier.mapped();
    auto payload = unpack_payload(packed.payload);
    if (!payload) ++missed;
    const bool is_told = payload && deliver({packed.topic, std::move(*payload), sender, missed});
    if (!is_told && missed != 0) untold[sender] = missed;
  }
}

bool Listener::deliver(const Event& event) {
  bool has_run = false;
  bool has_removed = false;
  std::unique_lock lock(mutex_);
  const Events::HandlerId last = last_id_;
  // Looked up anew each time, since a handler may remove others.
  for (auto next = handlers_.begin(); next != handlers_.end() && next->first <= last;) {
    const Events::HandlerId id = next->first;
    if (next->second.topic == event.topic) {
      auto handler = next->second.handler;
      has_run = true;
      has_removed = has_removed || next->second.is_once;
      if (next->second.is_once) handlers_.erase(next);
      lock.unlock();
      run(*std::exchange(handler, nullptr), event);
      lock.lock();
    }
    next = handlers_.upper_bound(id);
  }
  lock.unlock();
  // Only now, so that a handler which subscribes again misses nothing.
  if (has_removed) unsubscribe_if_unused(event.topic);
  return has_run;
}

void Listener::run(const Events::Handler& handler, const Event& event) const {
  const auto failure_of = [](const auto& call) -> std::optional<std::string> {
    try {
      call();
      return std::nullopt;
    } catch (const std::exception& error) {
      return printable(error.what());
    } catch (...) {
      return "the handler threw something that is no exception";
    }
  };
  const auto failure = failure_of([&] { handler(event); });
  if (!failure || !options_.on_handler_error) return;
  failure_of([&] { options_.on_handler_error(event, {ErrorCode::handler_failed, *failure}); });
}

std::optional<std::string> Listener::remove(Events::HandlerId id) {
  std::unique_lock lock(mutex_);
  const auto removed = handlers_.extract(id);
  lock.unlock();
  return removed ? std::optional(removed.mapped().topic) : std::nullopt;
}

void Listener::unsubscribe_if_unused(const std::string& topic) {
  const std::lock_guard subscribing(subscribing_);
  std::unique_lock lock(mutex_);
  const bool is_used = std::ranges::any_of(
      handlers_, [&](const auto& entry) { return entry.second.topic == topic; });
  lock.unlock();
  if (is_used || leases_.erase(topic) == 0) return;
  static_cast<void>(node_.store(topic_key(options_.job, topic), {},
                                {options_.ttl, {}, bytes_of(node_.peer_id()), kFarewellTimeout}));
}

}  // namespace hivekad::coordination
