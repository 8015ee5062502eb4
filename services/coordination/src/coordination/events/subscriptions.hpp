#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <hivekad/events.hpp>

#include "coordination/records.hpp"
#include "service/condition.hpp"

namespace hivekad::coordination {

/// The records by which senders find this subscriber. The swarm is told of one change at a time, so
/// that subscribing and unsubscribing cannot overtake each other. It has to outlive its tasks.
class Subscriptions {
 public:
  Subscriptions(Transport& transport, const EventsOptions& options)
      : transport_(transport), job_(options.job), ttl_(options.ttl), is_free_(transport) {}

  Task<Result<>> add(std::string topic, WaitOptions wait);
  /// `is_wanted` is asked once it is this change's turn.
  Task<Result<>> remove_unless(std::string topic, std::function<bool()> is_wanted);
  /// Removes all, and refuses more.
  Task<Result<>> close();
  /// Whether close() has nothing to wait for.
  bool is_idle() const { return leases_.empty() && !is_busy_; }

 private:
  Task<Result<>> take_turn(WaitOptions wait);
  void end_turn();
  Task<std::vector<StoreResult>> say_farewell(const std::vector<std::string>& topics);

  Transport& transport_;
  const std::string job_;
  const Duration ttl_;
  service::Condition is_free_;
  std::map<std::string, Transport::Lease> leases_;
  bool is_busy_ = false;
  bool is_closed_ = false;
};

}  // namespace hivekad::coordination
