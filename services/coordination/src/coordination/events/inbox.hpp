#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "coordination/events/batch.hpp"
#include "coordination/records.hpp"
#include "service/condition.hpp"

namespace hivekad::coordination {

/// Takes senders' batches, and passes each sender's events on in order and once. It bounds the
/// bytes that have been passed on and not yet released. On the loop only.
class Inbox : public std::enable_shared_from_this<Inbox> {
 public:
  /// Consecutive events of one sender.
  struct Arrived {
    PeerId sender;
    /// How many were dropped before the first.
    std::uint64_t missed = 0;
    std::vector<EventView> events;
    /// What to release afterwards.
    std::size_t bytes = 0;
    /// The events point into it.
    std::unique_ptr<std::string> content;
  };
  using Consumer = std::function<void(Arrived)>;

  Inbox(std::shared_ptr<Transport> transport, Consumer consumer)
      : transport_(std::move(transport)), consumer_(std::move(consumer)), has_room_(*transport_) {}

  /// The handler for senders. It takes as much of the batch as there is room for, and replies with
  /// the number of the event that it wants next.
  Task<Result<Value>> accept(Caller caller, Value request);
  /// The consumer is done with what arrived.
  void release(std::size_t bytes);

 private:
  struct Stream {
    std::uint64_t next = 0;
    Instant last_heard;
  };

  Result<Value> take(const PeerId& sender, const Value& request);
  Stream& stream_of(const PeerId& sender, std::int64_t name, std::uint64_t acknowledged);

  const std::shared_ptr<Transport> transport_;
  const Consumer consumer_;
  service::Condition has_room_;
  std::size_t bytes_ = 0;
  std::map<std::pair<PeerId, std::int64_t>, Stream> streams_;
};

}  // namespace hivekad::coordination
