#include "coordination/events/inbox.hpp"

#include <algorithm>

namespace hivekad::coordination {
namespace {

using namespace std::chrono_literals;

/// Beyond this, events wait at their senders.
constexpr std::size_t kRoomBytes = 8 << 20;
constexpr Duration kLongestWaitForRoom = 1s;
/// Past this the stalest half is forgotten. Their senders still say what was acknowledged, so that
/// can repeat only a batch whose reply was lost.
constexpr std::size_t kMostStreams = 65'536;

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
  const auto fields = shaped<std::int64_t, std::int64_t, std::int64_t, List>(request);
  if (!fields) return Error{ErrorCode::handler_failed, "that is no batch of events"};
  const auto& [name, acknowledged, first, events] = *fields;
  const auto is_event = [](const Value& event) {
    return shaped<std::string, Bytes>(event).has_value();
  };
  if (acknowledged < 0 || first < acknowledged || !std::ranges::all_of(events, is_event)) {
    return Error{ErrorCode::handler_failed, "that batch of events is malformed"};
  }

  Stream& stream = stream_of(sender, name, acknowledged);
  std::vector<Arrived> taken;
  std::uint64_t number = first;
  for (auto event = events.begin(); event != events.end() && bytes_ < kRoomBytes;
       ++event, ++number) {
    if (number < stream.next) continue;
    const List& pair = event->as<List>();
    taken.push_back(
        {{pair[0].as<std::string>(), pair[1].as<Bytes>().str()}, sender, number - stream.next});
    bytes_ += taken.back().event.bytes();
    stream.next = number + 1;
  }
  if (!taken.empty()) consumer_(std::move(taken));
  return Value(stream.next);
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
