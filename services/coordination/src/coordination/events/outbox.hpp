#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <utility>

#include "coordination/events/batch.hpp"

namespace hivekad::coordination {

/// An event as it travels. The outboxes of all its subscribers share it.
struct Packed {
  std::string topic;
  /// The payload's msgpack.
  std::string payload;

  EventView view() const { return {topic, payload}; }
};

/// The events that one subscriber has not acknowledged, numbered from 0.
class Outbox {
 public:
  /// Drops the oldest to make room.
  void push(std::shared_ptr<const Packed> event, std::size_t max_bytes) {
    bytes_ += event->view().bytes();
    events_.push_back(std::move(event));
    while (bytes_ > max_bytes && events_.size() > 1) pop();
  }

  /// Its events last until the outbox changes.
  EventBatch next_batch(std::int64_t stream) const {
    EventBatch batch{stream, acknowledged_, first_};
    std::size_t bytes = 0;
    for (auto event = events_.begin(); event != events_.end() && bytes < kEventBatchBytes;
         ++event) {
      bytes += batch.events.emplace_back((*event)->view()).bytes();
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
    bytes_ -= events_.front()->view().bytes();
    events_.pop_front();
    ++first_;
  }

  std::deque<std::shared_ptr<const Packed>> events_;
  std::uint64_t first_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace hivekad::coordination
