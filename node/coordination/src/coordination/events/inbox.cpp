#include "coordination/events/inbox.hpp"

#include <algorithm>
#include <stdexcept>

#include "coordination/shapes.hpp"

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

Value Inbox::accept(const Caller& caller, const Value& request) {
  const auto fields = shaped<std::int64_t, std::int64_t, std::int64_t, List>(request);
  if (!fields) throw std::invalid_argument("that is no batch of events");
  const auto& [name, acknowledged, first, events] = *fields;
  const auto is_event = [](const Value& event) {
    return shaped<std::string, Bytes>(event).has_value();
  };
  if (acknowledged < 0 || first < acknowledged || !std::ranges::all_of(events, is_event)) {
    throw std::invalid_argument("that batch of events is malformed");
  }

  std::unique_lock lock(mutex_);
  has_room_.wait_for(lock, caller.stop, kLongestWaitForRoom,
                     [&] { return bytes_ < kRoomBytes / 2; });
  Stream& stream = stream_of(caller.peer, name, acknowledged);
  std::uint64_t number = first;
  for (auto event = events.begin(); event != events.end() && bytes_ < kRoomBytes;
       ++event, ++number) {
    if (number < stream.next) continue;
    const List& pair = event->as<List>();
    events_.push_back({{pair[0].as<std::string>(), pair[1].as<Bytes>().str()},
                       caller.peer,
                       number - stream.next});
    bytes_ += events_.back().event.bytes();
    stream.next = number + 1;
  }
  has_events_.notify_one();
  return stream.next;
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
  stream = {std::max(stream.next, acknowledged), std::chrono::steady_clock::now()};
  return stream;
}

std::optional<Inbox::Arrived> Inbox::take(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  has_events_.wait(lock, stop, [&] { return !events_.empty(); });
  if (stop.stop_requested()) return std::nullopt;
  Arrived arrived = std::move(events_.front());
  events_.pop_front();
  bytes_ -= arrived.event.bytes();
  if (bytes_ < kRoomBytes / 2) has_room_.notify_all();
  return arrived;
}

}  // namespace hivekad::coordination
