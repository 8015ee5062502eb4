#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <hivekad/events.hpp>

#include "coordination/events/inbox.hpp"

namespace hivekad::coordination {

/// The user's event handlers, and the thread that runs them, which starts with the first of them.
/// It is the only part of Events that is not on the loop. Any thread may use it.
class Dispatcher : public std::enable_shared_from_this<Dispatcher> {
 public:
  /// These are called on its thread.
  struct Hooks {
    /// It is done with events of that size.
    std::function<void(std::size_t bytes)> on_handled;
    /// A handler for one event has had it, and is gone.
    std::function<void(const std::string& topic)> on_removed;
    std::function<void(const Event& event, const Error& error)> on_handler_error;
    std::function<void(const std::function<void()>& handle)> around_handlers;
  };

  explicit Dispatcher(Hooks hooks) : hooks_(std::move(hooks)) {}
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  ~Dispatcher();

  Events::HandlerId add(const std::string& topic, Events::Handler handler, bool is_once);
  /// Gives the handler's topic, if there was such a handler.
  std::optional<std::string> remove(Events::HandlerId id);
  bool has_handler(const std::string& topic);

  void push(Inbox::Arrived batch);

  /// No handler begins after this.
  void stop();
  /// After stop(), waits for the running handler, unless that is the caller.
  void join();
  /// As join(), but it returns at once, and calls `done` on any thread.
  void when_ended(std::function<void()> done);

 private:
  struct Entry {
    std::string topic;
    std::shared_ptr<const Events::Handler> handler;
    bool is_once = false;
  };

  void work();
  void handle_all(const Inbox::Arrived& batch);
  /// Leaves in `event.missed` the count that no handler was told.
  void handle(const EventView& packed, Event& event);
  bool deliver(const Event& event);
  void run(const Events::Handler& handler, const Event& event) const;

  const Hooks hooks_;
  /// A count of missed events waits here for its sender's next event that has a handler.
  std::map<PeerId, std::uint64_t> untold_;
  /// The topic of the last event, if that used up a handler for one event.
  std::optional<std::string> spent_topic_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Inbox::Arrived> batches_;
  std::map<Events::HandlerId, Entry> handlers_;
  Events::HandlerId last_id_ = 0;
  std::vector<std::function<void()>> joiners_;
  bool is_running_ = false;
  bool is_stopped_ = false;
  std::thread thread_;
};

}  // namespace hivekad::coordination
