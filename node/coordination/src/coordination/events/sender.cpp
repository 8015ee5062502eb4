#include "coordination/events/sender.hpp"

#include <algorithm>
#include <utility>

#include "coordination/events/names.hpp"
#include "coordination/shapes.hpp"
#include "coordination/waiting.hpp"
#include "core/crypto.hpp"

namespace hivekad::coordination {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr Duration kShortestRetry = 20ms;
constexpr Duration kLongestRetry = 1s;
/// A call has this long, and the time that its bytes take at 100 kB a second.
constexpr Duration kCallTimeout = 10s;
constexpr Duration kTimePerByte = 10us;
constexpr std::size_t kMostAddresses = 16;
constexpr std::size_t kMostPeersNamed = 3;

Value request_of(std::int64_t stream, const Outbox::Batch& batch) {
  List events;
  events.reserve(batch.events.size());
  for (const auto& event : batch.events) {
    // Not braces, which would copy the payload once more.
    List pair(1, event->topic);
    pair.emplace_back(Bytes(event->payload));
    events.emplace_back(std::move(pair));
  }
  List request = {stream, batch.acknowledged, batch.first};
  request.emplace_back(std::move(events));
  return request;
}

}  // namespace

Sender::Sender(Node& node, EventsOptions options)
    : node_(node), options_(std::move(options)), endpoint_(node) {}

Result<std::size_t> Sender::emit(const std::string& topic, const Value& payload, Duration timeout) {
  const auto event = std::make_shared<const Packed>(Packed{topic, payload.to_msgpack()});
  if (event->payload.size() > options_.max_buffer_bytes) {
    return fail(ErrorCode::refused, "an event of {} bytes is over max_buffer_bytes, {}",
                event->payload.size(), options_.max_buffer_bytes);
  }
  if (payload.get_if<Bytes>() == nullptr) {
    if (const auto readable = unpack_payload(event->payload); !readable) {
      return fail(ErrorCode::invalid_argument, "the payload could not be read back: {}",
                  readable.error().message);
    }
  }
  Lock lock(mutex_);
  const auto known = await(lock, topic, 0, {timeout});
  if (!known) return known.error();
  for (const auto& [peer, until] : (*known)->subscribers) {
    subscribers_.at(peer).outbox.push(event, options_.max_buffer_bytes);
  }
  work_.notify_one();
  return (*known)->subscribers.size();
}

Result<std::size_t> Sender::wait_for_subscribers(const std::string& topic, std::size_t count,
                                                 const WaitOptions& wait) {
  Lock lock(mutex_);
  const auto known = await(lock, topic, count, wait);
  if (!known) return known.error();
  return (*known)->subscribers.size();
}

Result<Sender::Topic*> Sender::await(Lock& lock, const std::string& name, std::size_t count,
                                     const WaitOptions& wait) {
  if (const auto sound = check_topic(name); !sound) return sound.error();
  if (end_) return *end_;
  if (!pump_.joinable()) pump_ = std::thread(&Sender::pump, this);
  if (!topics_.contains(name)) {
    lock.unlock();
    add_topic(name);
    lock.lock();
    if (end_) return *end_;
  }
  Topic& topic = topics_.at(name);
  const auto is_enough = [&] { return topic.is_known && topic.subscribers.size() >= count; };
  changed_.wait_until(lock, wait.stop, after(Clock::now(), wait.timeout),
                      [&] { return end_ || is_enough(); });
  if (end_) return *end_;
  if (is_enough()) return &topic;
  if (wait.stop.stop_requested()) return wait_cancelled();
  return fail(ErrorCode::timed_out, "timed out after {:g} s waiting for the subscribers of {}, {}",
              to_seconds(wait.timeout), quote(name),
              topic.is_known ? fmt::format("with {} of {}", topic.subscribers.size(), count)
                             : "and no peer has answered");
}

Result<> Sender::flush(const WaitOptions& wait) {
  Lock lock(mutex_);
  const auto is_behind = [](const auto& entry) { return entry.second.outbox.size() != 0; };
  const bool is_flushed =
      changed_.wait_until(lock, wait.stop, after(Clock::now(), wait.timeout),
                          [&] { return end_ || std::ranges::none_of(subscribers_, is_behind); });
  if (end_) return *end_;
  if (is_flushed) return loss_ ? *std::exchange(loss_, std::nullopt) : Result<>();
  if (wait.stop.stop_requested()) return wait_cancelled();
  std::string names;
  std::size_t behind = 0;
  for (const auto& [peer, subscriber] : subscribers_) {
    if (subscriber.outbox.size() == 0 || ++behind > kMostPeersNamed) continue;
    names += fmt::format("{}{} for {}{}", behind == 1 ? "" : ", ", subscriber.outbox.size(),
                         peer.to_string(),
                         subscriber.trouble ? " (" + subscriber.trouble->message + ")" : "");
  }
  if (behind > kMostPeersNamed)
    names += fmt::format(", and some for {} more", behind - kMostPeersNamed);
  return fail(ErrorCode::timed_out, "timed out after {:g} s with events undelivered: {}",
              to_seconds(wait.timeout), names);
}

void Sender::close() {
  Lock lock(mutex_);
  end_ = events_closed();
  std::vector<std::shared_ptr<Watch>> watches;
  watches.reserve(topics_.size());
  for (const auto& [name, topic] : topics_) watches.push_back(topic.watch);
  subscribers_.clear();
  std::thread pump = std::move(pump_);
  lock.unlock();
  changed_.notify_all();
  work_.notify_one();
  for (const auto& watch : watches) watch->cancel();
  if (pump.joinable()) pump.join();
  endpoint_.close();
}

void Sender::add_topic(const std::string& name) {
  const auto watch = std::make_shared<Watch>(node_.watch(topic_key(options_.job, name)));
  Lock lock(mutex_);
  if (end_ || topics_.contains(name)) return;
  topics_[name].watch = watch;
  lock.unlock();
  follow(name, watch);
}

void Sender::follow(const std::string& topic, const std::shared_ptr<Watch>& watch) {
  watch->async_next({.timeout = 24h},
                    [weak = weak_from_this(), topic](const Watch::Changes& changes) {
                      const auto self = weak.lock();
                      if (!self) return;
                      Lock lock(self->mutex_);
                      if (!self->end_ && !changes && is_final(changes.error()))
                        self->end_ = changes.error();
                      self->changed_.notify_all();
                      if (self->end_) return;
                      Topic& known = self->topics_.at(topic);
                      if (changes) {
                        for (const Change& change : *changes) self->apply(known, change);
                        known.is_known = true;
                        self->work_.notify_one();
                      }
                      const auto next = known.watch;
                      lock.unlock();
                      self->follow(topic, next);
                    });
}

void Sender::apply(Topic& topic, const Change& change) {
  const auto* name = change.item.subkey.get_if<Bytes>();
  const auto peer = PeerId::from_bytes(name == nullptr ? "" : name->str());
  if (!peer) return;
  const auto known = topic.subscribers.find(*peer);
  const auto fields = shaped<List>(change.item.value);
  if (!fields || change.kind == Change::Kind::gone) {
    if (known == topic.subscribers.end()) return;
    if (!fields) return unsubscribe(topic, *peer);
    known->second = after(Clock::now(), options_.patience);
    next_give_up_ = std::min(next_give_up_, known->second);
    return;
  }
  Subscriber& subscriber = subscribers_[*peer];
  if (subscriber.topics == 0) subscriber.stream = static_cast<std::int64_t>(random_u64() >> 1);
  if (known == topic.subscribers.end()) ++subscriber.topics;
  topic.subscribers[*peer] = Instant::max();
  subscriber.addresses.clear();
  for (const Value& address : std::get<0>(*fields)) {
    const auto* text = address.get_if<std::string>();
    if (text && subscriber.addresses.size() < kMostAddresses) subscriber.addresses.push_back(*text);
  }
}

void Sender::unsubscribe(Topic& topic, PeerId peer) {
  topic.subscribers.erase(peer);
  if (--subscribers_.at(peer).topics == 0) subscribers_.erase(peer);
}

void Sender::give_up_the_lapsed() {
  const Instant now = Clock::now();
  next_give_up_ = Instant::max();
  for (auto& [name, topic] : topics_) {
    for (const auto& [peer, until] : std::map(topic.subscribers)) {
      if (until > now) {
        next_give_up_ = std::min(next_give_up_, until);
        continue;
      }
      if (const Subscriber& gone = subscribers_.at(peer);
          gone.topics == 1 && gone.outbox.size() != 0) {
        loss_ = fail(ErrorCode::unreachable, "gave up on {} events for {}, which is gone",
                     gone.outbox.size(), peer.to_string());
      }
      unsubscribe(topic, peer);
    }
  }
  changed_.notify_all();
}

void Sender::pump() {
  Lock lock(mutex_);
  while (!end_) {
    const Instant now = Clock::now();
    if (now >= next_give_up_) give_up_the_lapsed();
    Instant wake_at = std::min(next_give_up_, now + 1h);
    std::vector<PeerId> due;
    for (const auto& [peer, subscriber] : subscribers_) {
      if (subscriber.is_calling || subscriber.outbox.size() == 0) continue;
      if (subscriber.retry_at <= now) due.push_back(peer);
      wake_at = std::min(wake_at, subscriber.retry_at);
    }
    if (due.empty()) work_.wait_until(lock, wake_at);
    for (const PeerId& peer : due) {
      const auto found = subscribers_.find(peer);
      if (found != subscribers_.end()) call(lock, peer, found->second);
    }
  }
}

void Sender::call(Lock& lock, const PeerId& peer, Subscriber& subscriber) {
  subscriber.is_calling = true;
  const Callee callee(peer, subscriber.addresses);
  const Outbox::Batch batch = subscriber.outbox.next_batch();
  const std::int64_t stream = subscriber.stream;
  lock.unlock();
  endpoint_.async_call(callee, events_handler(options_.job), request_of(stream, batch),
                       {.timeout = kCallTimeout + kTimePerByte * batch.bytes},
                       [weak = weak_from_this(), peer, stream](const Result<Value>& reply) {
                         if (const auto self = weak.lock()) self->on_reply(peer, stream, reply);
                       });
  lock.lock();
}

void Sender::on_reply(const PeerId& peer, std::int64_t stream, const Result<Value>& reply) {
  const Lock lock(mutex_);
  const auto found = subscribers_.find(peer);
  if (found == subscribers_.end() || found->second.stream != stream) return;
  Subscriber& subscriber = found->second;
  const auto* next = reply ? reply->get_if<std::int64_t>() : nullptr;
  if (next != nullptr && *next >= 0 && subscriber.outbox.acknowledge(*next)) {
    subscriber.trouble.reset();
    subscriber.pause = {};
  } else {
    subscriber.trouble = reply ? Error{ErrorCode::refused, "it is not reading"} : reply.error();
    subscriber.pause = std::clamp(2 * subscriber.pause, kShortestRetry, kLongestRetry);
  }
  subscriber.retry_at = Clock::now() + subscriber.pause;
  subscriber.is_calling = false;
  subscriber.outbox.size() == 0 ? changed_.notify_all() : work_.notify_one();
}

}  // namespace hivekad::coordination
