#include "net/wire/yamux.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>

#include "net/byte_queue.hpp"

namespace hivekad::net {
namespace {

using Kind = Yamux::Event::Kind;

/// An output buffer up to this size is kept for the next turn.
constexpr std::size_t kKeptOutputBytes = 16 * 1024;
constexpr std::size_t kLargestWindow = std::size_t{1} << 30;
/// A write up to this size goes ahead of the streams that have more to send.
constexpr std::size_t kUrgentBytes = 4096;
/// Half of the 256 past which go-yamux resets streams, since it still counts those that we reset.
constexpr std::size_t kMaxUnacknowledged = 128;
/// A window is renewed each time that this share of it has been read. It has to cover that, a round
/// trip, and TCP's own growth.
constexpr std::size_t kRenewalsInWindow = 4;
constexpr std::size_t kRoundTripsInWindow = 3;
constexpr std::size_t kWindowGrowth = 4;

constexpr std::uint32_t kNormalEnd = 0;
constexpr std::uint32_t kProtocolError = 1;

}  // namespace

Yamux::Yamux(Role role, const Limits& limits)
    : limits_(limits), next_id_(role == Role::dialler ? 1 : 2) {}

Result<Yamux::Event> Yamux::next(std::string_view& input) {
  while (true) {
    Result<Event> event = Event{};
    if (!frame_) {
      const auto header = take_header(input);
      if (!header) return event;
      event = begin_frame(*header);
    } else if (frame_->length == 0) {
      event = end_frame();
    } else if (!input.empty()) {
      event = take_data(input);
    } else {
      return event;
    }
    if (!event || event->kind != Kind::none) return event;
  }
}

std::optional<Frame> Yamux::take_header(std::string_view& input) {
  const std::string_view piece = input.substr(0, Frame::kBytes - header_.size());
  input.remove_prefix(piece.size());
  if (piece.size() == Frame::kBytes) return Frame::decode(piece);
  header_ += piece;
  if (header_.size() < Frame::kBytes) return std::nullopt;
  return Frame::decode(std::exchange(header_, {}));
}

Result<Yamux::Event> Yamux::begin_frame(const Frame& frame) {
  if (frame.version != 0 || frame.type > Frame::kGoAway) {
    return fail(ErrorCode::malformed, "a yamux frame has version {} and type {}", frame.version,
                frame.type);
  }
  if (frame.type == Frame::kGoAway) {
    if (frame.length == kNormalEnd) return Event{Kind::goodbye};
    return fail(ErrorCode::unreachable, "the peer hung up with yamux error {}", frame.length);
  }
  if (frame.type != Frame::kPing) return begin_stream_frame(frame);
  if ((frame.flags & Frame::kSyn) != 0) put({Frame::kPing, Frame::kAck, 0, frame.length});
  return Event{};
}

Result<Yamux::Event> Yamux::begin_stream_frame(const Frame& frame) {
  const StreamId id = frame.stream;
  Event event;
  if ((frame.flags & Frame::kSyn) != 0) {
    if (id == 0 || is_ours(id) || channels_.contains(id)) {
      return fail(ErrorCode::malformed, "the peer may not open yamux stream {}", id);
    }
    const bool room = channels_.size() - our_streams_ < limits_.max_streams;
    if (room) channels_.try_emplace(id);
    put({Frame::kWindowUpdate, room ? Frame::kAck : Frame::kRst, id});
    event = {room ? Kind::opened : Kind::refused, id};
  }
  frame_ = frame;
  // Frames for a stream that we have forgotten may still be on their way, and are skipped.
  Channel* channel = find(id);
  if (channel != nullptr && std::exchange(channel->is_unacknowledged, false)) --unacknowledged_;
  if (frame.type == Frame::kWindowUpdate) {
    frame_->length = 0;
    if (channel == nullptr) return event;
    channel->send_window += frame.length;
    mark_ready(id, *channel);
  } else if (channel != nullptr) {
    if (frame.length > channel->receive_window) {
      return fail(ErrorCode::malformed, "the peer sent {} bytes into a yamux window of {}",
                  frame.length, channel->receive_window);
    }
    channel->receive_window -= frame.length;
  }
  return event;
}

Yamux::Event Yamux::take_data(std::string_view& input) {
  const std::string_view data = input.substr(0, frame_->length);
  input.remove_prefix(data.size());
  frame_->length -= static_cast<std::uint32_t>(data.size());
  const Channel* channel = find(frame_->stream);
  if (channel == nullptr || channel->peer_finished) return {};
  if (!channel->abandoned) return {Kind::data, frame_->stream, data};
  // The peer may not read what we still have for it until its own writes are through.
  consume(frame_->stream, data.size());
  return {};
}

Yamux::Event Yamux::end_frame() {
  const Frame frame = *std::exchange(frame_, std::nullopt);
  Channel* channel =
      (frame.flags & (Frame::kFin | Frame::kRst)) != 0 ? find(frame.stream) : nullptr;
  if (channel == nullptr) return {};
  const bool wanted = !channel->abandoned;
  if ((frame.flags & Frame::kRst) != 0) {
    forget(frame.stream);
    return {wanted ? Kind::reset : Kind::none, frame.stream};
  }
  const bool repeated = std::exchange(channel->peer_finished, true);
  return {wanted && !repeated ? Kind::ended : Kind::none, frame.stream};
}

bool Yamux::may_open() const {
  return our_streams_ < limits_.max_streams && unacknowledged_ < kMaxUnacknowledged;
}

StreamId Yamux::open() {
  // Ids wrap around on a connection that lasts long enough.
  while (next_id_ == 0 || channels_.contains(next_id_)) next_id_ += 2;
  const StreamId id = std::exchange(next_id_, next_id_ + 2);
  channels_[id].is_unacknowledged = true;
  ++unacknowledged_;
  ++our_streams_;
  put({Frame::kWindowUpdate, Frame::kSyn, id});
  return id;
}

std::size_t Yamux::write(StreamId id, std::string_view data) {
  Channel* channel = find(id);
  if (channel == nullptr) return 0;
  copy_loan(*channel);
  if (channel->outbox.empty() && ready_.empty()) data.remove_prefix(put_data(id, *channel, data));
  channel->outbox.append(data);
  waiting_ += data.size();
  const bool was_ready = channel->ready;
  mark_ready(id, *channel);
  if (!was_ready && channel->ready && channel->outbox.size() <= kUrgentBytes) {
    ready_.splice(ready_.begin(), ready_, std::prev(ready_.end()));
  }
  return channel->outbox.size();
}

void Yamux::lend(StreamId id, std::string_view data) {
  Channel* channel = find(id);
  if (channel == nullptr) return;
  copy_loan(*channel);
  channel->lent = data;
  mark_ready(id, *channel);
}

void Yamux::finish(StreamId id) {
  Channel* channel = find(id);
  if (channel == nullptr || std::exchange(channel->finished, true)) return;
  if (channel->waiting() == 0) put({Frame::kWindowUpdate, Frame::kFin, id});
}

void Yamux::abandon(StreamId id) {
  Channel* channel = find(id);
  if (channel == nullptr) return;
  channel->abandoned = true;
  copy_loan(*channel);
  if (channel->outbox.empty()) forget(id);
}

void Yamux::reset(StreamId id) {
  if (!channels_.contains(id)) return;
  put({Frame::kWindowUpdate, Frame::kRst, id});
  forget(id);
}

void Yamux::consume(StreamId id, std::size_t size) {
  Channel* channel = find(id);
  if (channel == nullptr || channel->peer_finished) return;
  channel->consumed += size;
  if (channel->consumed < channel->window_size / kRenewalsInWindow) return;
  const std::size_t credit = std::exchange(channel->consumed, 0) + grow_window(*channel);
  channel->receive_window += credit;
  put({Frame::kWindowUpdate, 0, id, static_cast<std::uint32_t>(credit)});
}

std::size_t Yamux::usual_window() const {
  return std::clamp(limits_.stream_window, kInitialWindow, kLargestWindow);
}

/// A reader that keeps up earns a larger window. Returns by how much.
std::size_t Yamux::grow_window(Channel& channel) {
  const std::size_t size = channel.window_size;
  const bool is_extra = size >= usual_window();
  const std::size_t largest = is_extra ? std::min(kRoundTripsInWindow * link_capacity_,
                                                  size + limits_.max_extra_window - extra_window_)
                                       : usual_window();
  const std::size_t growth = std::clamp(largest, size, kWindowGrowth * size) - size;
  if (is_extra) extra_window_ += growth;
  channel.window_size += growth;
  return growth;
}

void Yamux::say_goodbye(bool in_good_order) {
  put({Frame::kGoAway, 0, 0, in_good_order ? kNormalEnd : kProtocolError});
}

std::size_t Yamux::waiting(StreamId id) const {
  const auto found = channels_.find(id);
  return found == channels_.end() ? 0 : found->second.waiting();
}

std::vector<StreamId> Yamux::fill_output() {
  std::vector<StreamId> emptied;
  while (!ready_.empty() && output_size() < batch_bytes_) {
    const StreamId id = ready_.front();
    ready_.pop_front();
    Channel& channel = channels_.at(id);
    channel.ready = false;
    put_slice(id, channel);
    mark_ready(id, channel);
    if (channel.waiting() > 0) continue;
    if (channel.finished) put({Frame::kWindowUpdate, Frame::kFin, id});
    channel.abandoned ? forget(id) : emptied.push_back(id);
  }
  return emptied;
}

void Yamux::clear_output() {
  output_.clear();
  loans_.clear();
  lent_in_output_ = 0;
  last_data_frame_.reset();
  if (ready_.empty() && output_.capacity() > kKeptOutputBytes) release(output_);
}

Yamux::Channel* Yamux::find(StreamId id) {
  const auto found = channels_.find(id);
  return found == channels_.end() ? nullptr : &found->second;
}

void Yamux::forget(StreamId id) {
  const auto found = channels_.find(id);
  if (found->second.ready) ready_.remove(id);
  waiting_ -= found->second.outbox.size();
  if (is_ours(id)) --our_streams_;
  if (found->second.is_unacknowledged) --unacknowledged_;
  extra_window_ -= std::max(found->second.window_size, usual_window()) - usual_window();
  channels_.erase(found);
}

void Yamux::mark_ready(StreamId id, Channel& channel) {
  if (channel.ready || channel.waiting() == 0 || channel.send_window == 0) return;
  channel.ready = true;
  ready_.push_back(id);
}

void Yamux::put(const Frame& frame) {
  output_.append(frame.encode().data(), Frame::kBytes);
  last_data_frame_.reset();
}

void Yamux::copy_loan(Channel& channel) {
  channel.outbox.append(channel.lent);
  waiting_ += std::exchange(channel.lent, {}).size();
}

std::string_view Yamux::admit(Channel& channel, std::string_view data) const {
  const std::size_t room = batch_bytes_ - std::min(output_size(), batch_bytes_);
  data = data.substr(0, std::min<std::uint64_t>(channel.send_window, room));
  channel.send_window -= data.size();
  return data;
}

void Yamux::put_slice(StreamId id, Channel& channel) {
  if (!channel.outbox.empty()) {
    const std::size_t size = put_data(id, channel, channel.outbox.front());
    channel.outbox.drop(size);
    waiting_ -= size;
    return;
  }
  const std::string_view slice = admit(channel, channel.lent.substr(0, kSliceBytes));
  channel.lent.remove_prefix(slice.size());
  put({Frame::kData, 0, id, static_cast<std::uint32_t>(slice.size())});
  loans_.push_back({output_.size(), slice});
  lent_in_output_ += slice.size();
}

std::size_t Yamux::put_data(StreamId id, Channel& channel, std::string_view data) {
  data = admit(channel, data);
  if (data.empty()) return 0;

  // Writes in a row to one stream share a frame, so that the reader gets them in one piece.
  Frame frame;
  if (last_data_frame_) frame = Frame::decode(std::string_view(output_).substr(*last_data_frame_));
  if (frame.stream != id) {
    frame = {Frame::kData, 0, id};
    last_data_frame_ = output_.size();
    output_.append(Frame::kBytes, '\0');
  }
  frame.length += static_cast<std::uint32_t>(data.size());
  std::ranges::copy(frame.encode(), &output_[*last_data_frame_]);
  output_ += data;
  return data.size();
}

}  // namespace hivekad::net
