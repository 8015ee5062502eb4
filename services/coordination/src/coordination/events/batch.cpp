#include "coordination/events/batch.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

#include "service/shapes.hpp"

namespace hivekad::coordination {
namespace {

/// The events have one topic. Their payloads are joined, which spares both sides an allocation for
/// each.
Value run_of(std::span<const EventView> events) {
  List sizes;
  sizes.reserve(events.size());
  std::size_t total = 0;
  for (const EventView& event : events) {
    sizes.emplace_back(event.payload.size());
    total += event.payload.size();
  }
  std::string payloads;
  payloads.reserve(total);
  for (const EventView& event : events) payloads += event.payload;
  // Not braces, which would copy the payloads once more.
  List run(1, events.front().topic);
  run.emplace_back(std::move(sizes));
  run.emplace_back(Bytes(std::move(payloads)));
  return run;
}

/// Appends the run's events, and adds their size to `bytes`. Returns whether the run is sound.
bool read_run(const Value& run, std::vector<EventView>& events, std::size_t& bytes) {
  const auto fields = service::shaped<std::string, List, Bytes>(run);
  if (!fields) return false;
  const auto& [topic, sizes, payloads] = *fields;
  std::string_view rest = payloads.str();
  for (const Value& item : sizes) {
    const auto* size = item.get_if<std::int64_t>();
    if (size == nullptr || *size < 0 || *size > std::ssize(rest) || bytes >= kEventBatchBytes) {
      return false;
    }
    events.push_back({topic, rest.substr(0, *size)});
    bytes += events.back().bytes();
    rest.remove_prefix(*size);
  }
  return rest.empty();
}

}  // namespace

Value request_of(const EventBatch& batch) {
  List runs;
  for (auto begin = batch.events.begin(); begin != batch.events.end();) {
    const auto end = std::find_if(begin, batch.events.end(), [&](const EventView& event) {
      return event.topic != begin->topic;
    });
    runs.push_back(run_of({begin, end}));
    begin = end;
  }
  List request = {batch.stream, batch.acknowledged, batch.first};
  request.emplace_back(std::move(runs));
  return request;
}

Result<EventBatch> read_batch(const Value& request) {
  const auto fields = service::shaped<std::int64_t, std::int64_t, std::int64_t, List>(request);
  if (!fields) return Error{ErrorCode::handler_failed, "that is no batch of events"};
  const auto& [stream, acknowledged, first, runs] = *fields;
  EventBatch batch{stream, static_cast<std::uint64_t>(acknowledged),
                   static_cast<std::uint64_t>(first)};
  std::size_t bytes = 0;
  const auto read = [&](const Value& run) { return read_run(run, batch.events, bytes); };
  if (acknowledged >= 0 && first >= acknowledged && std::ranges::all_of(runs, read)) return batch;
  return Error{ErrorCode::handler_failed, "that batch of events is malformed"};
}

}  // namespace hivekad::coordination
