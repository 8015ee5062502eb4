#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <utility>

#include <hivekad/endpoint.hpp>

#include "coordination/board.hpp"
#include "coordination/events/outbox.hpp"

namespace hivekad::coordination {

/// Events that have arrived and wait for their handlers: each sender's in order, and each once.
class Inbox {
 public:
  struct Arrived {
    Packed event;
    PeerId sender;
    std::uint64_t missed = 0;
  };

  /// Takes as much of a sender's batch as there is room for, and gives the number of the event
  /// that it wants next. Throws if the request is no batch.
  Value accept(const Caller& caller, const Value& request);

  /// Waits for an event. Gives nothing once it is stopped.
  std::optional<Arrived> take(const std::stop_token& stop);

 private:
  struct Stream {
    std::uint64_t next = 0;
    Instant last_heard;
  };

  Stream& stream_of(const PeerId& sender, std::int64_t name, std::uint64_t acknowledged);

  std::mutex mutex_;
  std::condition_variable_any has_room_;
  std::condition_variable_any has_events_;
  std::deque<Arrived> events_;
  std::size_t bytes_ = 0;
  std::map<std::pair<PeerId, std::int64_t>, Stream> streams_;
};

}  // namespace hivekad::coordination
