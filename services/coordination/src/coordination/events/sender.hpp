#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include <hivekad/events.hpp>

#include "coordination/events/names.hpp"
#include "coordination/events/outbox.hpp"
#include "coordination/records.hpp"
#include "service/condition.hpp"

namespace hivekad::coordination {

/// The sending half of Events. It watches who subscribes to the topics that it has used, and keeps
/// one call under way to each subscriber that is behind. On the loop only.
class Sender : public std::enable_shared_from_this<Sender> {
 public:
  Sender(std::shared_ptr<Transport> transport, EventsOptions options);

  Task<Result<std::size_t>> emit(std::shared_ptr<const Packed> event, WaitOptions wait);
  /// As emit(), if that would neither wait nor fail.
  std::optional<std::size_t> try_emit(const std::shared_ptr<const Packed>& event);
  Task<Result<std::size_t>> wait_for_subscribers(std::string topic, std::size_t count,
                                                 WaitOptions wait);
  Task<Result<>> flush(WaitOptions wait);
  /// Ends its tasks, which keep it alive until then. All calls then fail with that error.
  void close(const Error& why);

 private:
  struct Topic {
    bool is_known = false;
    /// When each is to be given up: never, unless its lease has lapsed.
    std::map<PeerId, Instant> subscribers;
  };

  struct Subscriber {
    /// As in EventBatch.
    std::int64_t stream = 0;
    std::vector<std::string> addresses;
    std::size_t topics = 0;
    Outbox outbox;
    bool is_delivering = false;
    std::optional<Error> last_error;
  };

  /// Begins to follow the topic if it is new.
  Topic& topic_named(const std::string& name);
  std::size_t enqueue(const Topic& topic, const std::shared_ptr<const Packed>& event);
  Error wait_failed(const Error& error, const std::string& name, std::size_t count,
                    Duration timeout) const;
  void run_in_background(Task<Result<>> task);
  Task<Result<>> follow(std::string name, Topic& topic);
  void apply(Topic& topic, const Change& change);
  void unsubscribe(Topic& topic, const PeerId& peer);
  Task<Result<>> give_up_later(Topic& topic, PeerId peer);
  Task<Result<>> deliver(PeerId peer, std::int64_t stream);
  Task<Result<Value>> send_batch(const PeerId& peer, const Subscriber& subscriber);
  Subscriber* find(const PeerId& peer, std::int64_t stream);

  const std::shared_ptr<Transport> transport_;
  const EventsOptions options_;
  const std::string handler_ = events_handler(options_.job);
  service::Condition changed_;
  std::stop_source closing_;
  std::map<std::string, Topic> topics_;
  std::map<PeerId, Subscriber> subscribers_;
  /// The numbers of the emits that are waiting. Each waits for those before it, to keep the order.
  std::set<std::uint64_t> waiting_emits_;
  std::uint64_t emits_ = 0;
  /// Set if events were given up since the last flush.
  std::optional<Error> loss_;
  std::optional<Error> end_;
};

}  // namespace hivekad::coordination
