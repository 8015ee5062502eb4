#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <hivekad/value.hpp>

namespace hivekad::coordination {

/// An event as it travels. The outboxes of all its subscribers share it.
struct Packed {
  std::string topic;
  /// The payload's msgpack.
  std::string payload;

  /// With its upkeep, so that a bound holds for empty events too.
  std::size_t bytes() const { return topic.size() + payload.size() + 128; }
};

/// The events that one subscriber has not acknowledged, numbered from 0.
class Outbox {
 public:
  struct Batch {
    /// Where a subscriber that does not know the stream should count from.
    std::uint64_t acknowledged = 0;
    std::uint64_t first = 0;
    std::vector<std::shared_ptr<const Packed>> events;
    std::size_t bytes = 0;
  };

  /// Drops the oldest to make room.
  void push(std::shared_ptr<const Packed> event, std::size_t max_bytes) {
    bytes_ += event->bytes();
    events_.push_back(std::move(event));
    while (bytes_ > max_bytes && events_.size() > 1) pop();
  }

  Batch next_batch() const {
    constexpr std::size_t kBatchBytes = 1 << 20;
    Batch batch{acknowledged_, first_};
    for (auto event = events_.begin(); event != events_.end() && batch.bytes < kBatchBytes;
         ++event) {
      batch.events.push_back(*event);
      batch.bytes += (*event)->bytes();
    }
    return batch;
  }

  /// Notes that the subscriber has all events before `next`. Returns whether that is progress.
  bool acknowledge(std::uint64_t next) {
    next = std::min<std::uint64_t>(next, first_ + events_.size());
    if (next <= acknowledged_) return false;
    acknowledged_ = next;
    while (first_ < next) pop();
    return true;
  }

  std::size_t size() const { return events_.size(); }

 private:
  void pop() {
    bytes_ -= events_.front()->bytes();
    events_.pop_front();
    ++first_;
  }

  std::deque<std::shared_ptr<const Packed>> events_;
  std::uint64_t first_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace hivekad::coordination
