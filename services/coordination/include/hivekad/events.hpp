#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include <hivekad/node.hpp>

namespace hivekad {

struct Event {
  std::string topic;
  Value payload;
  /// The sender's id, as authenticated by the connection's handshake.
  PeerId sender;
  /// How many of this sender's events, on any topic, were dropped just before this one because its
  /// buffer was full.
  std::uint64_t missed = 0;
};

struct EventsOptions {
  /// Each job has its own set of topics.
  std::string job;
  /// How many bytes of events may be queued for one subscriber before the oldest are dropped. It
  /// also limits the size of one event. At most 128 MiB.
  std::size_t max_buffer_bytes = std::size_t{64} << 20;
  /// How long a subscription stays in the DHT, where new senders find it, after its process dies.
  Duration ttl = std::chrono::seconds(30);
  /// A grace period after `ttl`, in which a sender keeps queueing events for a silent subscriber,
  /// since that may only be cut off.
  Duration patience = std::chrono::minutes(5);
  /// Called when a handler throws.
  std::function<void(const Event& event, const Error& error)> on_handler_error;
  /// If set, the handlers' thread calls it for each series of events that arrived together, and
  /// `handle` runs their handlers. So a lock that all handlers need, such as an interpreter's, can
  /// be taken once for many events. If it throws or does not call `handle`, they run without it.
  std::function<void(const std::function<void()>& handle)> around_handlers;
};

/// Fails with `invalid_argument` for a name that cannot be a topic's.
Result<> check_topic(const std::string& topic);

/// Publishes and subscribes to named events among the members of a job. One sender's events reach
/// each subscriber once and in order, even if the subscriber is the sender. A node may have one
/// Events for each job. It is thread-safe, and may outlive its node. Callbacks follow the rules
/// described at Node.
class Events {
 public:
  /// Handlers run one at a time, on a thread that the Events owns. They may block, and may call any
  /// method except close().
  using Handler = std::function<void(const Event&)>;
  using HandlerId = std::uint64_t;

  static Result<Events> start(Node& node, const EventsOptions& options = {});

  /// A moved-from Events may only be destroyed or assigned to.
  Events(Events&& other) noexcept;
  Events& operator=(Events&& other) noexcept;
  /// Calls close().
  ~Events();

  /// Queues the event for the topic's current subscribers, and returns how many there are. It waits
  /// only to find them, the first time on a topic, and for earlier async_emit() calls. Otherwise
  /// callbacks may call it too.
  Result<std::size_t> emit(const std::string& topic, const Value& payload,
                           const CallOptions& options = {});

  /// Subscribes to a topic. The node must be listening, since senders dial it. They learn of the
  /// subscription shortly after this returns.
  Result<HandlerId> on(const std::string& topic, Handler handler, const CallOptions& options = {});
  /// Like on(), but the handler is removed after one event.
  Result<HandlerId> once(const std::string& topic, Handler handler,
                         const CallOptions& options = {});
  /// Removes a handler, so that no call of it begins afterwards. Returns whether it existed.
  bool off(HandlerId handler);

  /// Waits until emit() would reach at least `count` subscribers, and returns their number.
  Result<std::size_t> wait_for_subscribers(const std::string& topic, std::size_t count,
                                           const WaitOptions& options = {});
  /// Waits until all queued events have been received. A timeout names the subscribers that lag.
  Result<> flush(const WaitOptions& options = {});

  void async_emit(const std::string& topic, const Value& payload, const CallOptions& options,
                  Callback<Result<std::size_t>> done);
  void async_on(const std::string& topic, Handler handler, const CallOptions& options,
                Callback<Result<HandlerId>> done);
  void async_once(const std::string& topic, Handler handler, const CallOptions& options,
                  Callback<Result<HandlerId>> done);
  void async_off(HandlerId handler, Callback<bool> done);
  void async_wait_for_subscribers(const std::string& topic, std::size_t count,
                                  const WaitOptions& options, Callback<Result<std::size_t>> done);
  void async_flush(const WaitOptions& options, Callback<Result<>> done);

  /// Unsubscribes, waits for a running handler, and drops queued events, both incoming and
  /// outgoing. Waiting calls end with `cancelled`. On the node's loop, it starts all that but does
  /// not wait.
  void close();
  void async_close(std::function<void()> done);

 private:
  struct Impl;
  explicit Events(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace hivekad
