#include "coordination/events/inbox.hpp"

#include <algorithm>
#include <span>

namespace hivekad::coordination {
namespace {

using namespace std::chrono_literals;

/// Beyond this, events wait at their senders.
constexpr std::size_t kRoomBytes = 8 << 20;
constexpr Duration kLongestWaitForRoom = 1s;
/// Past this the stalest half is forgotten. Their senders still say what was acknowledged, so that
/// can repeat only a batch whose reply was lost.
constexpr std::size_t kMostStreams = 65'536;

/// Keeping the request instead would keep whatever else a sender has put in it, uncounted.
void copy_content(Inbox::Arrived& arrived) {
  std::size_t size = 0;
  for (const EventView& event : arrived.events) size += event.topic.size() + event.payload.size();
  arrived.content = std::make_unique<std::string>();
  std::string& content = *arrived.content;
  content.reserve(size);
  const auto copy = [&](std::string_view bytes) {
    const std::size_t start = content.size();
    return std::string_view(content.append(bytes)).substr(start);
  };
  for (EventView& event : arrived.events) event = {copy(event.topic), copy(event.payload)};
}

}  // namespace

Task<Result<Value>> Inbox::accept(Caller caller, Value request) {
  const auto self = shared_from_this();
  auto waiting = has_room_.wait([this] { return bytes_ < kRoomBytes / 2; },
                                {kLongestWaitForRoom, caller.stop});
  // Without room, the reply still tells the sender that we are alive.
  static_cast<void>(co_await waiting);
  co_return take(caller.peer, request);
}

Result<Value> Inbox::take(const PeerId& sender, const Value& request) {
  const auto batch = read_batch(request);
  if (!batch) return batch.error();
  Stream& stream = stream_of(sender, batch->stream, batch->acknowledged);
  const std::uint64_t first = std::max(batch->first, stream.next);
  const std::size_t repeated = std::min<std::uint64_t>(first - batch->first, batch->events.size());
  Arrived arrived{sender, first - stream.next};
  for (const EventView& event : std::span(batch->events).subspan(repeated)) {
    if (bytes_ + arrived.bytes >= kRoomBytes) break;
    arrived.events.push_back(event);
    arrived.bytes += event.bytes();
  }
  if (arrived.events.empty()) return Value(stream.next);
  const std::uint64_t next = stream.next = first + arrived.events.size();
  bytes_ += arrived.bytes;
  copy_content(arrived);
  consumer_(std::move(arrived));
  return Value(next);
}

void Inbox::release(std::size_t bytes) {
  bytes_ -= bytes;
  has_room_.notify();
}

Inbox::Stream& Inbox::stream_of(const PeerId& sender, std::int64_t name,
                                std::uint64_t acknowledged) {
  if (streams_.size() >= kMostStreams) {
    std::vector<Instant> times;
    times.reserve(streams_.size());
    for (const auto& [key, stream] : streams_) times.push_back(stream.last_heard);
    const auto middle = times.begin() + kMostStreams / 2;
    std::ranges::nth_element(times, middle);
    std::erase_if(streams_, [&](const auto& entry) { return entry.second.last_heard <= *middle; });
  }
  Stream& stream = streams_[{sender, name}];
  stream = {std::max(stream.next, acknowledged), transport_->now()};
  return stream;
}

}  // namespace hivekad::coordination
