// Events: its public calls, and how its four parts are wired together.

#include <atomic>
#include <utility>

#include <hivekad/events.hpp>

#include "coordination/events/dispatcher.hpp"
#include "coordination/events/payload.hpp"
#include "coordination/events/sender.hpp"
#include "coordination/events/subscriptions.hpp"
#include "service/node_transport.hpp"

namespace hivekad {
namespace {

using coordination::Dispatcher;
using coordination::Inbox;
using coordination::Packed;
using coordination::Sender;
using service::Task;

template <class T>
using Work = service::NodeTransport::Work<T>;

constexpr std::size_t kLargestBuffer = std::size_t{128} << 20;

WaitOptions as_wait(const CallOptions& options) {
  return {options.timeout, options.stop};
}

template <class T>
Work<T> failing(const Error& error) {
  return [error](const WaitOptions& /*options*/) {
    return Task<Result<T>>::from_callback([&](const auto& done) { done(error); });
  };
}

/// It runs in the caller's thread.
Result<std::shared_ptr<const Packed>> pack(const std::string& topic, const Value& payload,
                                           std::size_t max_bytes) {
  if (const auto sound = check_topic(topic); !sound) return sound.error();
  auto msgpack = coordination::pack_payload(payload, max_bytes);
  if (!msgpack) return msgpack.error();
  return std::make_shared<const Packed>(Packed{topic, std::move(*msgpack)});
}

}  // namespace

Result<> check_topic(const std::string& topic) {
  if (topic.empty()) return fail(ErrorCode::invalid_argument, "a topic needs a name");
  return {};
}

struct Events::Impl : std::enable_shared_from_this<Impl> {
  Impl(Node& node, const EventsOptions& settings)
      : options(settings),
        transport(std::make_shared<service::NodeTransport>(node)),
        sender(std::make_shared<Sender>(transport, settings)),
        subscriptions(*transport, settings) {}

  Result<> start() {
    const auto on_handled = [weak = weak_from_this()](std::size_t bytes) {
      const auto self = weak.lock();
      if (self) self->transport->node().post([self, bytes] { self->inbox->release(bytes); });
    };
    const auto on_removed = [weak = weak_from_this()](const std::string& topic) {
      if (const auto self = weak.lock())
        self->transport->launch({}, self->unsubscribing(topic), {});
    };
    dispatcher = std::make_shared<Dispatcher>(Dispatcher::Hooks{
        on_handled, on_removed, options.on_handler_error, options.around_handlers});
    inbox = std::make_shared<Inbox>(transport, std::bind_front(&Dispatcher::push, dispatcher));
    Result<> added = transport->serve(coordination::events_handler(options.job),
                                      std::bind_front(&Inbox::accept, inbox));
    if (added || added.error().code != ErrorCode::invalid_argument) return added;
    return fail(ErrorCode::invalid_argument, "this node has the Events of job {} already",
                service::quote(options.job));
  }

  Result<std::size_t> emit(const std::shared_ptr<const Packed>& event, const CallOptions& call) {
    std::optional<std::size_t> count;
    if (queued_emits == 0) transport->node().run([&] { count = sender->try_emit(event); });
    if (count) return *count;
    // The topic is looked up before the event takes its place, so that it holds up no other.
    const Instant deadline = deadline_after(transport->now(), call.timeout);
    auto found = transport->wait_for<std::size_t>(
        as_wait(call), std::bind_front(&Sender::wait_for_subscribers, sender, event->topic, 0));
    if (!found) return found;
    return transport->wait_for<std::size_t>({deadline - transport->now(), call.stop},
                                            std::bind_front(&Sender::emit, sender, event));
  }

  Work<std::size_t> emitting(const Result<std::shared_ptr<const Packed>>& event) {
    if (!event) return failing<std::size_t>(event.error());
    ++queued_emits;
    return [self = shared_from_this(), event = *event](const WaitOptions& wait) {
      --self->queued_emits;
      return self->sender->emit(event, wait);
    };
  }

  Work<HandlerId> subscribing(const std::string& topic, Handler handler, bool is_once) {
    if (const auto sound = check_topic(topic); !sound) return failing<HandlerId>(sound.error());
    if (!handler) return failing<HandlerId>({ErrorCode::invalid_argument, "the handler is empty"});
    return std::bind_front(&Impl::subscribe, shared_from_this(), topic, std::move(handler),
                           is_once);
  }

  Task<Result<HandlerId>> subscribe(std::string topic, Handler handler, bool is_once,
                                    WaitOptions wait) {
    // The handler comes first, since an event may be quicker than the end of the store.
    const HandlerId id = dispatcher->add(topic, std::move(handler), is_once);
    auto adding = subscriptions.add(topic, wait);
    const Result<> added = co_await adding;
    if (added) co_return id;
    dispatcher->remove(id);
    co_return added.error();
  }

  Work<void> unsubscribing(const std::string& topic) {
    return [self = shared_from_this(), topic](const WaitOptions& /*options*/) {
      return self->subscriptions.remove_unless(
          topic, std::bind_front(&Dispatcher::has_handler, self->dispatcher, topic));
    };
  }

  /// Makes all calls end, those of a running handler too, and gives the rest of the work.
  Work<void> begin_closing() {
    dispatcher->stop();
    transport->cancel_calls();
    return [self = shared_from_this()](const WaitOptions& /*options*/) {
      self->sender->close(coordination::events_closed());
      return self->subscriptions.close();
    };
  }

  const EventsOptions options;
  const std::shared_ptr<service::NodeTransport> transport;
  const std::shared_ptr<Sender> sender;
  coordination::Subscriptions subscriptions;
  std::shared_ptr<Dispatcher> dispatcher;
  std::shared_ptr<Inbox> inbox;
  /// The asynchronous emits that have not reached the loop, which a blocking one must not pass.
  std::atomic<std::size_t> queued_emits = 0;
};

Result<Events> Events::start(Node& node, const EventsOptions& options) {
  if (options.max_buffer_bytes < 1 || options.max_buffer_bytes > kLargestBuffer) {
    return fail(ErrorCode::invalid_argument, "max_buffer_bytes must be from 1 to {}, not {}",
                kLargestBuffer, options.max_buffer_bytes);
  }
  if (options.ttl <= Duration::zero()) {
    return fail(ErrorCode::invalid_argument, "the time to live must be above zero, not {:g} s",
                to_seconds(options.ttl));
  }
  auto impl = std::make_shared<Impl>(node, options);
  if (const auto started = impl->start(); !started) return started.error();
  return Events(std::move(impl));
}

Events::Events(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
Events::Events(Events&& other) noexcept = default;

Events& Events::operator=(Events&& other) noexcept {
  const Events old(std::exchange(impl_, std::exchange(other.impl_, nullptr)));
  return *this;
}

// NOLINTNEXTLINE(bugprone-exception-escape): closing throws only when memory has run out
Events::~Events() {
  if (impl_) close();
}

Result<std::size_t> Events::emit(const std::string& topic, const Value& payload,
                                 const CallOptions& options) {
  const auto event = pack(topic, payload, impl_->options.max_buffer_bytes);
  return event ? impl_->emit(*event, options) : event.error();
}

Result<Events::HandlerId> Events::on(const std::string& topic, Handler handler,
                                     const CallOptions& options) {
  return impl_->transport->wait_for(as_wait(options),
                                    impl_->subscribing(topic, std::move(handler), false));
}

Result<Events::HandlerId> Events::once(const std::string& topic, Handler handler,
                                       const CallOptions& options) {
  return impl_->transport->wait_for(as_wait(options),
                                    impl_->subscribing(topic, std::move(handler), true));
}

bool Events::off(HandlerId handler) {
  const auto topic = impl_->dispatcher->remove(handler);
  // On the loop, where it cannot be waited for, it goes on by itself.
  if (topic && !impl_->transport->wait_for({}, impl_->unsubscribing(*topic))) {
    impl_->transport->launch({}, impl_->unsubscribing(*topic), {});
  }
  return topic.has_value();
}

Result<std::size_t> Events::wait_for_subscribers(const std::string& topic, std::size_t count,
                                                 const WaitOptions& options) {
  return impl_->transport->wait_for<std::size_t>(
      options, std::bind_front(&Sender::wait_for_subscribers, impl_->sender, topic, count));
}

Result<> Events::flush(const WaitOptions& options) {
  return impl_->transport->wait_for<void>(options, std::bind_front(&Sender::flush, impl_->sender));
}

void Events::async_emit(const std::string& topic, const Value& payload, const CallOptions& options,
                        Callback<Result<std::size_t>> done) {
  const auto event = pack(topic, payload, impl_->options.max_buffer_bytes);
  impl_->transport->launch(as_wait(options), impl_->emitting(event), std::move(done));
}

void Events::async_on(const std::string& topic, Handler handler, const CallOptions& options,
                      Callback<Result<HandlerId>> done) {
  impl_->transport->launch(as_wait(options), impl_->subscribing(topic, std::move(handler), false),
                           std::move(done));
}

void Events::async_once(const std::string& topic, Handler handler, const CallOptions& options,
                        Callback<Result<HandlerId>> done) {
  impl_->transport->launch(as_wait(options), impl_->subscribing(topic, std::move(handler), true),
                           std::move(done));
}

void Events::async_off(HandlerId handler, Callback<bool> done) {
  const auto topic = impl_->dispatcher->remove(handler);
  const auto tell = [done = std::move(done), was_there = topic.has_value()](const Result<>&) {
    if (done) done(was_there);
  };
  // No topic has an empty name, so that finds nothing to remove.
  impl_->transport->launch<void>({}, impl_->unsubscribing(topic.value_or("")), tell);
}

void Events::async_wait_for_subscribers(const std::string& topic, std::size_t count,
                                        const WaitOptions& options,
                                        Callback<Result<std::size_t>> done) {
  impl_->transport->launch<std::size_t>(
      options, std::bind_front(&Sender::wait_for_subscribers, impl_->sender, topic, count),
      std::move(done));
}

void Events::async_flush(const WaitOptions& options, Callback<Result<>> done) {
  impl_->transport->launch<void>(options, std::bind_front(&Sender::flush, impl_->sender),
                                 std::move(done));
}

void Events::close() {
  const auto impl = impl_;
  Node& node = impl->transport->node();
  const Work<void> closing = impl->begin_closing();
  // Without a subscription there is nothing to wait for, and the loop may not even be running.
  const bool may_wait = !node.is_on_loop();
  bool is_done = false;
  node.run([&] {
    is_done = impl->subscriptions.is_idle();
    if (is_done || !may_wait) service::when_done(closing({}), [impl](const Result<>& /*told*/) {});
  });
  if (may_wait) {
    if (!is_done) static_cast<void>(impl->transport->wait_for({}, closing));
    impl->dispatcher->join();
  }
  impl->transport->close_endpoint();
}

void Events::async_close(std::function<void()> done) {
  const auto on_unsubscribed = [impl = impl_, done = std::move(done)](const Result<>& /*outcome*/) {
    impl->dispatcher->when_ended([impl, done] {
      if (done) impl->transport->node().post(done);
    });
  };
  impl_->transport->launch<void>({}, impl_->begin_closing(), on_unsubscribed);
  impl_->transport->close_endpoint();
}

}  // namespace hivekad
