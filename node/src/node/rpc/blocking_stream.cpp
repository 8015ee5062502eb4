#include "node/rpc/blocking_stream.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "core/errors.hpp"

namespace hivekad::node {
namespace {

template <class T>
bool is_ready_within(const std::future<T>& future, Duration timeout) {
  // wait_for() overflows on the longest durations.
  return future.wait_for(std::min<Duration>(timeout, std::chrono::years(100))) ==
         std::future_status::ready;
}

Error on_the_loop() {
  return {ErrorCode::would_deadlock, "a stream was used on its node's own loop"};
}

}  // namespace

BlockingStream::BlockingStream(std::shared_ptr<net::Loop> loop,
                               std::shared_ptr<net::Channel> channel, AbortList& endpoint)
    : loop_(std::move(loop)),
      channel_(std::move(channel)),
      ticket_(endpoint.add([this](const Error& why) { channel_->abort(why); })) {}

BlockingStream::~BlockingStream() {
  loop_->run([&] {
    ticket_.reset();
    std::exchange(channel_, nullptr)->close();
  });
}

Result<> BlockingStream::write(std::vector<std::string_view> parts, Duration timeout) {
  if (loop_->would_deadlock()) return on_the_loop();
  const std::lock_guard lock(write_mutex_);
  const auto promise = std::make_shared<std::promise<Result<>>>();
  auto written = promise->get_future();
  loop_->run([&] {
    channel_->write(std::move(parts),
                    [promise](Result<> outcome) { promise->set_value(std::move(outcome)); });
  });
  if (!is_ready_within(written, timeout)) {
    const Error late =
        fail(ErrorCode::timed_out, "could not send within {:g} s", to_seconds(timeout));
    abort(late);
    return late;
  }
  return written.get();
}

template <class T>
Result<T> BlockingStream::await(Kind kind, Duration timeout,
                                const std::function<void(net::Received<T>)>& start) {
  using Pending = std::shared_ptr<std::future<Result<T>>>;
  if (loop_->would_deadlock()) return on_the_loop();
  if (pending_kind_ && pending_kind_ != kind) {
    return fail(ErrorCode::invalid_argument,
                "a receive of another kind has timed out, and has to be completed first");
  }
  if (!pending_kind_) {
    const auto promise = std::make_shared<std::promise<Result<T>>>();
    pending_ = std::make_shared<std::future<Result<T>>>(promise->get_future());
    pending_kind_ = kind;
    loop_->run(
        [&] { start([promise](Result<T> outcome) { promise->set_value(std::move(outcome)); }); });
  }
  const auto pending = std::any_cast<Pending>(pending_);
  if (!is_ready_within(*pending, timeout)) {
    return fail(ErrorCode::timed_out, "nothing whole came within {:g} s", to_seconds(timeout));
  }
  pending_kind_.reset();
  Result<T> outcome = pending->get();
  const ErrorCode code = outcome ? ErrorCode::closed : outcome.error().code;
  // There is no telling where the next message starts.
  if (code == ErrorCode::refused || code == ErrorCode::malformed) abort(outcome.error());
  return outcome;
}

Result<std::string> BlockingStream::read_some(std::size_t max_bytes, Duration timeout) {
  if (max_bytes == 0) return std::string();
  const std::lock_guard lock(read_mutex_);
  return await<std::string>(Kind::bytes, timeout, [&](auto done) {
    const auto bytes = std::make_shared<std::string>();
    channel_->read(*bytes, 1, max_bytes, [bytes, done](const Result<>& outcome) {
      outcome ? done(std::move(*bytes)) : done(outcome.error());
    });
  });
}

Result<std::string> BlockingStream::read_message(const ReceiveOptions& options) {
  const std::lock_guard lock(read_mutex_);
  return await<std::string>(Kind::message, options.timeout, [&](auto done) {
    net::read_message(channel_, options.max_bytes, done);
  });
}

Result<std::string> BlockingStream::read_item(const ReceiveOptions& options) {
  const std::lock_guard lock(read_mutex_);
  return await<std::string>(Kind::item, options.timeout,
                            [&](auto done) { net::read_item(channel_, options.max_bytes, done); });
}

Result<std::vector<Frame>> BlockingStream::read_frames(const FrameOptions& options) {
  const std::lock_guard lock(read_mutex_);
  const auto start = net::Clock::now();
  if (pending_kind_ != Kind::frame_bodies) {
    const auto heads = await<std::vector<net::FrameHead>>(
        Kind::frame_heads, options.timeout,
        [&](auto done) { net::read_frame_heads(channel_, options.max_bytes, done); });
    if (!heads) return heads.error();
    if (const auto allocated = allocate(*heads, options); !allocated) {
      abort(allocated.error());
      frames_.clear();
      return allocated.error();
    }
  }
  const auto filled = await<void>(
      Kind::frame_bodies, options.timeout - (net::Clock::now() - start), [&](auto done) {
        std::vector<std::span<char>> buffers;
        buffers.reserve(frames_.size());
        for (const Frame& frame : frames_) buffers.push_back(frame.buffer.bytes);
        channel_->read(std::move(buffers),
                       [channel = channel_.get(), done](const Result<>& outcome) {
                         done(outcome ? outcome : channel->in_mid_message(outcome.error()));
                       });
      });
  if (!filled) return filled.error();
  return std::exchange(frames_, {});
}

Result<> BlockingStream::allocate(const std::vector<net::FrameHead>& heads,
                                  const FrameOptions& options) try {
  frames_.clear();
  for (const auto& [size, device] : heads) {
    Frame& frame = frames_.emplace_back(Frame{.device = device});
    if (size == 0) continue;
    const auto own = device ? options.devices.find(*device) : options.devices.end();
    const Allocator& allocator = own != options.devices.end() ? own->second : options.host;
    frame.buffer = allocator ? allocator(size) : memory_->allocate(size);
    if (frame.buffer.bytes.size() < size) {
      return fail(ErrorCode::local_failure, "an allocator gave {} bytes for a frame of {}",
                  frame.buffer.bytes.size(), size);
    }
    frame.buffer.bytes = frame.buffer.bytes.first(size);
  }
  return {};
} catch (const std::exception& error) {
  return fail(ErrorCode::local_failure, "cannot allocate a frame: {}", error.what());
}

void BlockingStream::close() {
  is_closed_here = true;
  loop_->run([&] { channel_->close(); });
}

void BlockingStream::abort(const Error& why) {
  loop_->run([&] { channel_->abort(why); });
}

}  // namespace hivekad::node
