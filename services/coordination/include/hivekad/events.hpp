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
  /// Proven by the connection's handshake.
  PeerId sender;
  /// How many of this sender's events, on any topic, were dropped just before this one because its
  /// buffer was full.
  std::uint64_t missed = 0;
};

struct EventsOptions {
  /// Topics of different jobs have nothing to do with each other.
  std::string job;
  /// What waits for one subscriber. Past it the oldest events are dropped. It also bounds one
  /// event, and may be at most 128 MiB.
  std::size_t max_buffer_bytes = std::size_t{64} << 20;
  /// How long a subscription outlives its process, for senders that have not met it yet.
  Duration ttl = std::chrono::seconds(30);
  /// How long after that a sender goes on keeping events for it, since it may only be cut off.
  Duration patience = std::chrono::minutes(5);
  /// Told what a handler threw.
  std::function<void(const Event& event, const Error& error)> on_handler_error;
};

/// Fails with `invalid_argument` for a name that cannot be a topic's.
Result<> check_topic(const std::string& topic);

/// Named events between the members of a job. Those of one sender reach each subscriber in order
/// and once, the sender itself included. A node has one Events for each job. Any thread may use it,
/// and it may outlive its node. Callbacks are as for a Node.
class Events {
 public:
  /// All run on one thread of the Events' own, one at a time. They may block, and may call anything
  /// here but close().
  using Handler = std::function<void(const Event&)>;
  using HandlerId = std::uint64_t;

  static Result<Events> start(Node& node, const EventsOptions& options = {});

  /// One that was moved from may only be destroyed or assigned to.
  Events(Events&& other) noexcept;
  Events& operator=(Events&& other) noexcept;
  /// Closes.
  ~Events();

  /// Queues the event for the topic's present subscribers, and says how many they are. Only the
  /// first on a topic waits, to find them.
  Result<std::size_t> emit(const std::string& topic, const Value& payload,
                           const CallOptions& options = {});

  /// Subscribes, for which the node has to listen. Senders learn of it a moment after this returns.
  Result<HandlerId> on(const std::string& topic, Handler handler, const CallOptions& options = {});
  /// The same for one event.
  Result<HandlerId> once(const std::string& topic, Handler handler,
                         const CallOptions& options = {});
  /// No call of the handler begins after this. Returns whether there was such a handler.
  bool off(HandlerId handler);

  /// Waits until emit() would queue for at least that many, and says for how many.
  Result<std::size_t> wait_for_subscribers(const std::string& topic, std::size_t count,
                                           const WaitOptions& options = {});
  /// Waits until the subscribers have received all that is queued. A timeout names those behind.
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

  /// Unsubscribes, waits for a running handler, and drops what is queued either way. Calls that are
  /// waiting end with `cancelled`. On the node's loop it only begins all that.
  void close();
  void async_close(std::function<void()> done);

 private:
  struct Impl;
  explicit Events(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace hivekad
