#include "coordination/events/sender.hpp"

#include <algorithm>
#include <utility>

#include "coordination/events/names.hpp"

namespace hivekad::coordination {
namespace {

using namespace std::chrono_literals;

constexpr Duration kShortestRetry = 20ms;
constexpr Duration kLongestRetry = 1s;
/// A call has this long, and the time that its bytes take at 100 kB a second.
constexpr Duration kCallTimeout = 10s;
constexpr Duration kTimePerByte = 10us;
constexpr std::size_t kMostAddresses = 16;
constexpr std::size_t kMostPeersNamed = 3;

Duration timeout_of(const EventBatch& batch) {
  Duration timeout = kCallTimeout;
  for (const EventView& event : batch.events)
    timeout += kTimePerByte * static_cast<int>(event.bytes());
  return timeout;
}

}  // namespace

Sender::Sender(std::shared_ptr<Transport> transport, EventsOptions options)
    : transport_(std::move(transport)), options_(std::move(options)), changed_(*transport_) {}

Task<Result<std::size_t>> Sender::emit(std::shared_ptr<const Packed> event, WaitOptions wait) {
  const Topic& topic = topic_named(event->topic);
  Result<> ready;
  if (!topic.is_known || !waiting_emits_.empty()) {
    const std::uint64_t number = *waiting_emits_.insert(++emits_).first;
    auto waiting = changed_.wait(
        [&] { return end_ || (topic.is_known && *waiting_emits_.begin() == number); }, wait);
    ready = co_await waiting;
    waiting_emits_.erase(number);
  }
  if (end_) co_return *end_;
  const std::size_t count = ready ? enqueue(topic, event) : 0;
  changed_.notify();
  if (!ready) co_return wait_failed(ready.error(), event->topic, 0, wait.timeout);
  co_return count;
}

std::optional<std::size_t> Sender::try_emit(const std::shared_ptr<const Packed>& event) {
  const Topic& topic = topic_named(event->topic);
  if (end_ || !topic.is_known || !waiting_emits_.empty()) return std::nullopt;
  return enqueue(topic, event);
}

std::size_t Sender::enqueue(const Topic& topic, const std::shared_ptr<const Packed>& event) {
  const std::size_t count = topic.subscribers.size();
  for (auto entry = topic.subscribers.begin(); !end_ && entry != topic.subscribers.end(); ++entry) {
    Subscriber& subscriber = subscribers_.at(entry->first);
    subscriber.outbox.push(event, options_.max_buffer_bytes);
    if (!subscriber.is_delivering) run_in_background(deliver(entry->first, subscriber.stream));
  }
  return count;
}

Task<Result<std::size_t>> Sender::wait_for_subscribers(std::string topic, std::size_t count,
                                                       WaitOptions wait) {
  if (const auto sound = check_topic(topic); !sound) co_return sound.error();
  const Topic& state = topic_named(topic);
  auto waiting = changed_.wait(
      [&] { return end_ || (state.is_known && state.subscribers.size() >= count); }, wait);
  const Result<> enough = co_await waiting;
  if (end_) co_return *end_;
  if (!enough) co_return wait_failed(enough.error(), topic, count, wait.timeout);
  co_return state.subscribers.size();
}

Task<Result<>> Sender::flush(WaitOptions wait) {
  const auto is_behind = [](const auto& entry) { return entry.second.outbox.size() != 0; };
  const auto is_flushed = [&, last = emits_] {
    return (waiting_emits_.empty() || *waiting_emits_.begin() > last) &&
           std::ranges::none_of(subscribers_, is_behind);
  };
  auto waiting = changed_.wait([&] { return end_ || is_flushed(); }, wait);
  Result<> flushed = co_await waiting;
  if (end_) co_return *end_;
  if (flushed && loss_) co_return std::exchange(loss_, std::nullopt).value();
  if (flushed || flushed.error().code != ErrorCode::timed_out) co_return flushed;
  std::string names;
  std::size_t behind = 0;
  for (const auto& [peer, subscriber] : subscribers_) {
    if (subscriber.outbox.size() == 0 || ++behind > kMostPeersNamed) continue;
    names += fmt::format("{}{} for {}{}", behind == 1 ? "" : ", ", subscriber.outbox.size(),
                         peer.to_string(),
                         subscriber.last_error ? " (" + subscriber.last_error->message + ")" : "");
  }
  if (behind > kMostPeersNamed) {
    names += fmt::format(", and some for {} more", behind - kMostPeersNamed);
  }
  co_return fail(ErrorCode::timed_out, "timed out after {:g} s with events undelivered: {}",
                 to_seconds(wait.timeout), names);
}

void Sender::close(const Error& why) {
  if (end_) return;
  end_ = why;
  closing_.request_stop();
  changed_.notify();
}

Sender::Topic& Sender::topic_named(const std::string& name) {
  const auto [entry, is_new] = topics_.try_emplace(name);
  if (is_new && !end_) run_in_background(follow(name, entry->second));
  return entry->second;
}

Error Sender::wait_failed(const Error& error, const std::string& name, std::size_t count,
                          Duration timeout) const {
  if (error.code != ErrorCode::timed_out) return error;
  const Topic& topic = topics_.at(name);
  std::string state = "and no peer has answered";
  if (topic.is_known) {
    state = count == 0 ? "behind an earlier event"
                       : fmt::format("with {} of {}", topic.subscribers.size(), count);
  }
  return fail(ErrorCode::timed_out, "timed out after {:g} s waiting for the subscribers of {}, {}",
              to_seconds(timeout), quote(name), state);
}

void Sender::run_in_background(Task<Result<>> task) {
  service::when_done(std::move(task), [self = shared_from_this()](const Result<>& outcome) {
    if (!outcome) self->close(outcome.error());
  });
}

Task<Result<>> Sender::follow(std::string name, Topic& topic) {
  const Transport::Watch watch = transport_->watch(topic_key(options_.job, name), 0);
  const WaitOptions until_closed{kForever, closing_.get_token()};
  while (true) {
    const auto changes = co_await watch(until_closed);
    if (!changes) co_return changes.error();
    for (const Change& change : *changes) apply(topic, change);
    topic.is_known = true;
    changed_.notify();
  }
}

void Sender::apply(Topic& topic, const Change& change) {
  const auto* name = change.item.subkey.get_if<Bytes>();
  const auto peer = PeerId::from_bytes(name == nullptr ? "" : name->str());
  if (!peer) return;
  const bool is_known = topic.subscribers.contains(*peer);
  const auto fields = shaped<List>(change.item.value);
  if (!fields || change.kind == Change::Kind::gone) {
    if (is_known)
      fields ? run_in_background(give_up_later(topic, *peer)) : unsubscribe(topic, *peer);
    return;
  }
  Subscriber& subscriber = subscribers_[*peer];
  if (subscriber.topics == 0) {
    subscriber.stream = static_cast<std::int64_t>(transport_->random() >> 1);
  }
  if (!is_known) ++subscriber.topics;
  topic.subscribers[*peer] = Instant::max();
  subscriber.addresses.clear();
  for (const Value& address : std::get<0>(*fields)) {
    const auto* text = address.get_if<std::string>();
    if (text && subscriber.addresses.size() < kMostAddresses) subscriber.addresses.push_back(*text);
  }
}

void Sender::unsubscribe(Topic& topic, const PeerId& peer) {
  topic.subscribers.erase(peer);
  if (--subscribers_.at(peer).topics == 0) subscribers_.erase(peer);
}

/// A subscriber whose lease has lapsed may only be cut off, so its events are kept for a while.
Task<Result<>> Sender::give_up_later(Topic& topic, PeerId peer) {
  const Instant when = deadline_after(transport_->now(), options_.patience);
  topic.subscribers[peer] = when;
  const WaitOptions grace{options_.patience, closing_.get_token()};
  Result<> slept = co_await transport_->sleep(grace);
  const auto entry = topic.subscribers.find(peer);
  if (!slept || entry == topic.subscribers.end() || entry->second != when) co_return slept;
  if (const Subscriber& gone = subscribers_.at(peer); gone.topics == 1 && gone.outbox.size() != 0) {
    loss_ = fail(ErrorCode::unreachable, "gave up on {} events for {}, which is gone",
                 gone.outbox.size(), peer.to_string());
  }
  unsubscribe(topic, peer);
  changed_.notify();
  co_return slept;
}

Task<Result<>> Sender::deliver(PeerId peer, std::int64_t stream) {
  // The subscriber may go during any wait, so it is looked up again after each.
  for (unsigned failures = 0; Subscriber* subscriber = find(peer, stream);) {
    subscriber->is_delivering = subscriber->outbox.size() != 0;
    if (!subscriber->is_delivering) break;
    auto calling = send_batch(peer, *subscriber);
    const Result<Value> reply = co_await calling;
    subscriber = find(peer, stream);
    if (subscriber == nullptr) break;
    const auto* next = reply ? reply->get_if<std::int64_t>() : nullptr;
    if (next != nullptr && *next >= 0 && subscriber->outbox.acknowledge(*next)) {
      subscriber->last_error.reset();
      failures = 0;
      continue;
    }
    subscriber->last_error = reply ? fail(ErrorCode::refused, "it is not reading") : reply.error();
    const WaitOptions pause{
        back_off(++failures, kShortestRetry, kLongestRetry, transport_->random()),
        closing_.get_token()};
    const Result<> slept = co_await transport_->sleep(pause);
    if (!slept) co_return slept;
  }
  changed_.notify();
  co_return Result<>();
}

Task<Result<Value>> Sender::send_batch(const PeerId& peer, const Subscriber& subscriber) {
  const EventBatch batch = subscriber.outbox.next_batch(subscriber.stream);
  return transport_->call({peer, subscriber.addresses}, handler_, request_of(batch),
                          {timeout_of(batch), closing_.get_token()});
}

Sender::Subscriber* Sender::find(const PeerId& peer, std::int64_t stream) {
  const auto found = subscribers_.find(peer);
  return found != subscribers_.end() && found->second.stream == stream ? &found->second : nullptr;
}

}  // namespace hivekad::coordination
