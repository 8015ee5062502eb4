#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include <hivekad/endpoint.hpp>
#include <hivekad/events.hpp>

#include "coordination/board.hpp"
#include "coordination/events/outbox.hpp"

namespace hivekad::coordination {

/// The sending half of Events. It watches who subscribes to the topics that it has used, and keeps
/// one call under way to each subscriber that is behind.
class Sender : public std::enable_shared_from_this<Sender> {
 public:
  Sender(Node& node, EventsOptions options);

  Result<std::size_t> emit(const std::string& topic, const Value& payload, Duration timeout);
  Result<std::size_t> wait_for_subscribers(const std::string& topic, std::size_t count,
                                           const WaitOptions& wait);
  Result<> flush(const WaitOptions& wait);
  /// Must come before the last reference goes.
  void close();

 private:
  struct Topic {
    std::shared_ptr<Watch> watch;
    bool is_known = false;
    /// When each is to be given up: never, unless its lease has lapsed.
    std::map<PeerId, Instant> subscribers;
  };

  struct Subscriber {
    /// Random, so that the subscriber can tell this numbering from any earlier one.
    std::int64_t stream = 0;
    std::vector<std::string> addresses;
    std::size_t topics = 0;
    Outbox outbox;
    bool is_calling = false;
    Instant retry_at;
    Duration pause{};
    std::optional<Error> trouble;
  };

  using Lock = std::unique_lock<std::mutex>;

  Result<Topic*> await(Lock& lock, const std::string& name, std::size_t count,
                       const WaitOptions& wait);
  void add_topic(const std::string& name);
  void follow(const std::string& topic, const std::shared_ptr<Watch>& watch);
  void apply(Topic& topic, const Change& change);
  void unsubscribe(Topic& topic, PeerId peer);
  void give_up_the_lapsed();
  void pump();
  void call(Lock& lock, const PeerId& peer, Subscriber& subscriber);
  void on_reply(const PeerId& peer, std::int64_t stream, const Result<Value>& reply);

  Node& node_;
  const EventsOptions options_;
  Endpoint endpoint_;

  /// Never held while calling the node, whose callbacks take it under the node's own lock.
  std::mutex mutex_;
  /// For callers, and for the pump.
  std::condition_variable_any changed_;
  std::condition_variable work_;
  std::map<std::string, Topic> topics_;
  std::map<PeerId, Subscriber> subscribers_;
  Instant next_give_up_ = Instant::max();
  /// Events that were given up since the last flush.
  std::optional<Error> loss_;
  std::optional<Error> end_;
  std::thread pump_;
};

}  // namespace hivekad::coordination
