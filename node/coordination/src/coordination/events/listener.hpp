#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include <hivekad/endpoint.hpp>
#include <hivekad/events.hpp>

#include "coordination/events/inbox.hpp"

namespace hivekad::coordination {

/// The receiving half of Events: the subscriptions, and the handlers with their thread.
class Listener {
 public:
  Listener(Node& node, EventsOptions options);

  Result<> start();
  Result<Events::HandlerId> on(const std::string& topic, Events::Handler handler, bool is_once,
                               Duration timeout);
  bool off(Events::HandlerId id);
  void close();

 private:
  struct Entry {
    std::string topic;
    std::shared_ptr<const Events::Handler> handler;
    bool is_once = false;
  };

  void dispatch(const std::stop_token& stop);
  bool deliver(const Event& event);
  void run(const Events::Handler& handler, const Event& event) const;
  std::optional<std::string> remove(Events::HandlerId id);
  void unsubscribe_if_unused(const std::string& topic);

  Node& node_;
  const EventsOptions options_;
  Inbox inbox_;
  Endpoint endpoint_;

  /// Held while the swarm is told, so that an `on` and an `off` cannot overtake each other.
  std::mutex subscribing_;
  std::map<std::string, Lease> leases_;
  bool is_closed_ = false;

  std::mutex mutex_;
  std::map<Events::HandlerId, Entry> handlers_;
  Events::HandlerId last_id_ = 0;

  std::jthread dispatcher_;
};

}  // namespace hivekad::coordination
