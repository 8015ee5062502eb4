#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <hivekad/result.hpp>
#include <hivekad/value.hpp>

// The request that carries events. docs/coordination.md describes it.

namespace hivekad::coordination {

/// An event whose bytes belong to something else.
struct EventView {
  std::string_view topic;
  /// The payload's msgpack.
  std::string_view payload;

  /// With its upkeep, so that a bound holds for empty events too.
  std::size_t bytes() const { return topic.size() + payload.size() + 128; }
};

struct EventBatch {
  /// Random, so that the subscriber can tell this numbering from any earlier one.
  std::int64_t stream = 0;
  /// Where a subscriber that does not know the stream should count from.
  std::uint64_t acknowledged = 0;
  /// The number of the first event.
  std::uint64_t first = 0;
  std::vector<EventView> events;
};

/// A batch ends with the event that brings it to this size, by EventView::bytes().
inline constexpr std::size_t kEventBatchBytes = 1 << 20;

Value request_of(const EventBatch& batch);
/// The events point into the request. It refuses a batch that goes on past kEventBatchBytes.
Result<EventBatch> read_batch(const Value& request);

}  // namespace hivekad::coordination
