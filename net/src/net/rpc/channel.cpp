#include "net/rpc/channel.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace hivekad::net {
namespace {

/// Past this much unread, the peer has to wait.
constexpr std::size_t kMaxInboxBytes = 256 << 10;
constexpr std::size_t kSliceBytes = 256 << 10;
/// Enough to keep the connection busy until we hear that it has drained.
constexpr std::size_t kMaxQueuedBytes = 256 << 10;
/// For when other streams have filled the connection's queue.
constexpr Duration kRetryDelay = std::chrono::milliseconds(2);

}  // namespace

void Channel::Reading::take(std::string_view& data) {
  if (sink) {
    if (!data.empty()) data.remove_prefix(sink(data));
    if (!data.empty()) least = 0;  // The sink is full, which completes the read.
    return;
  }
  const std::string_view taken = data.substr(0, most - got);
  data.remove_prefix(taken.size());
  got += taken.size();
  if (out != nullptr) {
    out->append(taken);
    return;
  }
  for (std::string_view rest = taken; !rest.empty();) {
    std::span<char>& buffer = buffers[next];
    const std::size_t size = rest.copy(buffer.data(), buffer.size());
    rest.remove_prefix(size);
    buffer = buffer.subspan(size);
    if (buffer.empty()) ++next;
  }
}

std::shared_ptr<Channel> Channel::on(Loop& loop, Stream stream) {
  auto channel = std::make_shared<Channel>(loop, std::move(stream));
  channel->listen();
  return channel;
}

Channel::Channel(Loop& loop, Stream stream)
    : stream_(std::move(stream)), peer_(stream_.peer()), retry_(loop) {}

void Channel::listen() {
  // Each keeps the channel alive for its own length, since a callback may drop it.
  stream_.listen({
      .on_data = [this](std::string_view data) { shared_from_this()->on_data(data); },
      .on_end =
          [this] { shared_from_this()->end({ErrorCode::closed, "the peer closed the stream"}); },
      .on_error = [this](const Error& error) { shared_from_this()->on_error(error); },
      .on_open =
          [this] {
            if (const Done done = std::exchange(on_open_, nullptr)) done({});
          },
      .on_drained = [this] { shared_from_this()->pump(); },
  });
}

void Channel::when_ended(Task task) {
  if (ended_) return task();
  on_ended_ = std::move(task);
}

void Channel::read(std::vector<std::span<char>> buffers, Done done) {
  std::size_t size = 0;
  for (const auto& buffer : buffers) size += buffer.size();
  reading_ = {.buffers = std::move(buffers), .least = size, .most = size, .done = std::move(done)};
  shared_from_this()->serve_reading();
}

void Channel::read(std::string& out, std::size_t least, std::size_t most, Done done) {
  out.reserve(out.size() + least);
  reading_ = {.out = &out, .least = least, .most = most, .done = std::move(done)};
  shared_from_this()->serve_reading();
}

void Channel::read(Sink sink, Done done) {
  reading_ = {.sink = std::move(sink), .least = 1, .done = std::move(done)};
  shared_from_this()->serve_reading();
}

void Channel::on_data(std::string_view data) {
  bytes_received_ += data.size();
  // While a read is waiting the inbox is empty, so the bytes go straight to their place.
  while (reading_ && !data.empty()) {
    reading_->take(data);
    serve_reading();
  }
  if (ended_) return;
  inbox_.append(data);
  if (inbox_.size() > kMaxInboxBytes) stream_.pause();
}

void Channel::on_error(const Error& error) {
  // A peer that sent everything and closed may be gone before a slow reader has caught up.
  const auto unread = stream_.take_unread();
  if (!unread) return end(error);
  inbox_.append(*unread);
  end({ErrorCode::closed, "the peer closed the stream"});
}

void Channel::serve_reading() {
  if (!reading_) return;
  std::string_view unread = inbox_.view();
  reading_->take(unread);
  inbox_.drop(inbox_.size() - unread.size());
  if (inbox_.empty()) stream_.resume();

  Result<> outcome;
  if (reading_->got < reading_->least) {
    if (!ended_) return;
    outcome = reading_->got > 0 ? in_mid_message(*ended_) : *ended_;
  }
  std::exchange(reading_, std::nullopt)->done(outcome);
}

void Channel::write(std::vector<std::string_view> parts, Done done) {
  if (ended_) return done(*ended_);
  writing_ = {.parts = std::move(parts), .done = std::move(done)};
  shared_from_this()->pump();
}

void Channel::pump() {
  if (!writing_) return;
  auto& [parts, next, done] = *writing_;
  while (next < parts.size() && stream_.queued_bytes() < kMaxQueuedBytes) {
    if (parts[next].size() >= kMaxQueuedBytes && stream_.lend(parts[next])) {
      ++next;
      return;
    }
    const std::string_view slice = parts[next].substr(0, kSliceBytes);
    if (const auto written = stream_.write(slice); !written) {
      // Any other failure also comes through on_error.
      if (written.error().code != ErrorCode::refused) return;
      return retry_.start(kRetryDelay, [this] { shared_from_this()->pump(); });
    }
    parts[next].remove_prefix(slice.size());
    if (parts[next].empty()) ++next;
  }
  if (stream_.queued_bytes() == 0) std::exchange(writing_, std::nullopt)->done({});
}

Error Channel::in_mid_message(const Error& why) const {
  if (why.code != ErrorCode::closed || is_closed_here_) return why;
  return {ErrorCode::unreachable, "the peer closed the stream in the middle of a message"};
}

void Channel::close() {
  is_closed_here_ = true;
  inbox_.drop(inbox_.size());
  shared_from_this()->end({ErrorCode::closed, "the stream is closed"});
}

void Channel::abort(const Error& why) {
  inbox_.drop(inbox_.size());
  stream_.reset();
  shared_from_this()->end(why);
}

void Channel::end(const Error& why) {
  if (ended_) return;
  ended_ = why;
  retry_.cancel();
  if (!writing_) stream_.close();
  stream_ = {};
  if (const Done done = std::exchange(on_open_, nullptr)) done(*ended_);
  serve_reading();
  if (const auto writing = std::exchange(writing_, std::nullopt)) writing->done(*ended_);
  if (const Task task = std::exchange(on_ended_, nullptr)) task();
}

}  // namespace hivekad::net
