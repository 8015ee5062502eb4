#include "node/rpc/stream_impl.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::node {

StreamImpl::StreamImpl(std::shared_ptr<NodeImpl> host, std::shared_ptr<net::Channel> channel,
                       Role part, bool is_native, net::AbortList& owner)
    : node(std::move(host)),
      role(part),
      remote_address(channel->remote_address()),
      channel_(std::move(channel)),
      is_native_(is_native),
      ticket_(owner.add([this](const Error& why) {
        const auto self = weak_from_this().lock();  // A step may drop the last handle.
        if (self) node->run([&](Runtime* runtime) { run_posted(runtime); });
        channel_->abort(why);
      })) {}

StreamImpl::~StreamImpl() {
  node->loop().run([&] {
    ticket_.reset();
    std::exchange(channel_, nullptr)->close();
  });
}

std::uint64_t StreamImpl::bytes_received() const {
  std::uint64_t bytes = 0;
  node->loop().run([&] { bytes = channel_->bytes_received(); });
  return bytes;
}

Call<Result<>> StreamImpl::sending(Send message, const CallOptions& options) {
  return [self = shared_from_this(), message = std::move(message), options](
             const RuntimeOrError& runtime, Callback<Result<>> done) mutable {
    if (!runtime) return done(runtime.error());
    if (options.stop.stop_requested()) return done(call_cancelled());
    self->send(std::move(message), options, std::move(done));
  };
}

Call<Result<StreamImpl::Received>> StreamImpl::receiving(Receive request,
                                                         const CallOptions& options) {
  return [self = shared_from_this(), request = std::move(request), options](
             const RuntimeOrError& runtime, Callback<Result<Received>> done) mutable {
    runtime ? self->receive(std::move(request), options, std::move(done)) : done(runtime.error());
  };
}

void StreamImpl::close() {
  dispatch([this](Runtime* /*runtime*/) {
    node->loop().run([&] {
      if (!std::exchange(is_closed_here_, true)) channel_->close();
    });
  });
}

void StreamImpl::fail(Error why) {
  dispatch([this, why = std::move(why)](const Runtime* runtime) {
    if (runtime == nullptr || std::exchange(is_closed_here_, true)) return;
    const bool has_items = role != Role::stream;
    // Among raw bytes, the error would be taken for more of them.
    if (!has_items && !(is_native_ && has_messages_ && !has_raw_bytes_)) {
      return channel_->abort(why);
    }
    send(
        {Kind::message, has_items ? net::encode_error_item(why.message) : net::encode_failure(why)},
        {}, [this](const Result<>& /*sent*/) { channel_->close(); });
  });
}

void StreamImpl::abort(Error why) {
  dispatch([this, why = std::move(why)](const Runtime* runtime) {
    if (runtime == nullptr) return;
    are_bodies_due_ = false;
    channel_->abort(why);
  });
}

void StreamImpl::post(Step step) {
  std::unique_lock lock(mutex_);
  posted_.push_back(std::move(step));
  if (posted_.size() > 1) return;
  lock.unlock();
  node->post([self = shared_from_this()](Runtime* runtime) { self->run_posted(runtime); });
}

void StreamImpl::dispatch(Step step) {
  // A callback may come from deep inside the channel.
  if (node->loop().in_turn()) return post(std::move(step));
  node->run([&, self = shared_from_this()](Runtime* runtime) {
    run_posted(runtime);
    step(runtime);
  });
}

void StreamImpl::run_posted(Runtime* runtime) {
  std::unique_lock lock(mutex_);
  const std::vector<Step> steps = std::exchange(posted_, {});
  lock.unlock();
  for (const Step& step : steps) node->loop().catch_bugs([&] { step(runtime); });
}

void StreamImpl::send(Send message, const CallOptions& options, Callback<Result<>> done) {
  note_use(message.kind);
  const auto queued = std::make_shared<QueuedSend>(QueuedSend{std::move(message)});
  auto on_outcome = [self = shared_from_this(), raw = queued.get(),
                     done = std::move(done)](Result<> outcome) {
    // The channel has to let go of the bytes before their owner is told.
    if (self->being_written_.get() == raw) self->channel_->abort(outcome.error());
    done(std::move(outcome));
  };
  queued->operation = net::Operation<void>::begin(node->loop(), options.timeout, options.stop,
                                                  nullptr, std::move(on_outcome));
  queued->operation->describe_wait = [] { return "while sending"; };
  unsent_.push_back(queued);
  write_queued();
}

void StreamImpl::write_queued() {
  // A small write ends before it returns, and a long queue of those must not recurse.
  if (std::exchange(is_writing_queued_, true)) return;
  while (!being_written_ && !unsent_.empty()) {
    const auto next = std::move(unsent_.front());
    unsent_.pop_front();
    if (next->operation->is_over()) continue;
    being_written_ = next;
    std::vector<std::string_view>& parts = next->message.parts;
    parts.insert(parts.begin(), next->message.head);
    channel_->write(std::move(parts), [self = shared_from_this()](Result<> outcome) {
      std::exchange(self->being_written_, nullptr)->operation->finish(std::move(outcome));
      self->write_queued();
    });
  }
  is_writing_queued_ = false;
}

void StreamImpl::receive(Receive request, const CallOptions& options,
                         Callback<Result<Received>> done) {
  if (request.kind == Kind::frame_bodies) are_bodies_due_ = false;
  if (const auto other = receiver_.lock(); are_bodies_due_ || (other && !other->is_over())) {
    return done(Error{ErrorCode::invalid_argument, "another receive is waiting on this stream"});
  }
  if (have_items_ended_ || (request.kind == Kind::frame_heads && reading_ == Kind::frame_bodies)) {
    return done(Received());
  }
  if (reading_ && reading_ != request.kind) {
    return done(Error{ErrorCode::invalid_argument,
                      "a receive of another kind has timed out, and has to be completed first"});
  }
  note_use(request.kind);
  const auto operation = net::Operation<Received>::begin(node->loop(), options.timeout,
                                                         options.stop, nullptr, std::move(done));
  operation->describe_wait = [] { return "with nothing whole received"; };
  operation->clean_up = [self = shared_from_this()] {};
  receiver_ = operation;
  reading_ ? hand_over() : read(std::move(request));
}

void StreamImpl::read(Receive request) {
  reading_ = request.kind;
  const auto done = [weak = weak_from_this()](auto outcome) {
    const auto self = weak.lock();
    if (self) self->on_read(outcome ? Result<Received>(std::move(*outcome)) : outcome.error());
  };
  switch (request.kind) {
    case Kind::bytes: {
      const auto bytes = std::make_shared<std::string>();
      const std::size_t least = request.max_bytes == 0 ? 0 : 1;
      return channel_->read(*bytes, least, request.max_bytes, [bytes, done](const Result<>& read) {
        done(read ? Result<std::string>(std::move(*bytes)) : read.error());
      });
    }
    case Kind::sink: {
      auto guarded = [&loop = node->loop(), sink = std::move(request.sink)](std::string_view data) {
        std::size_t taken = 0;
        loop.guard([&] { taken = std::min(sink(data), data.size()); });
        return taken;
      };
      return channel_->read(std::move(guarded), [done](const Result<>& read) {
        done(read ? Result<std::monostate>(std::monostate()) : read.error());
      });
    }
    case Kind::message:
      return net::read_message(channel_, request.max_bytes, done);
    case Kind::item:
      return net::read_item(channel_, request.max_bytes, done);
    case Kind::frame_heads:
      return net::read_frame_heads(channel_, request.max_bytes, done);
    case Kind::frame_bodies: {
      std::vector<std::span<char>> buffers;
      buffers.reserve(request.frames.size());
      for (const Frame& frame : request.frames) buffers.push_back(frame.buffer.bytes);
      auto on_filled = [channel = channel_.get(), frames = std::move(request.frames),
                        done](const Result<>& read) mutable {
        done(read ? Result<std::vector<Frame>>(std::move(frames))
                  : channel->in_mid_message(read.error()));
      };
      return channel_->read(std::move(buffers), std::move(on_filled));
    }
  }
}

void StreamImpl::on_read(Result<Received> outcome) {
  if (!outcome && is_end_of_items(outcome.error())) {
    have_items_ended_ = true;
    outcome = Received();
  }
  const ErrorCode code = outcome ? ErrorCode::closed : outcome.error().code;
  // There is no telling where the next message starts.
  if (code == ErrorCode::refused || code == ErrorCode::malformed) channel_->abort(outcome.error());
  unclaimed_ = std::move(outcome);
  hand_over();
}

void StreamImpl::hand_over() {
  const auto receiver = receiver_.lock();
  if (!unclaimed_ || !receiver || receiver->is_over()) return;
  Result<Received> outcome = std::move(*unclaimed_);
  unclaimed_.reset();
  are_bodies_due_ = outcome && reading_ == Kind::frame_heads;
  reading_.reset();
  receiver->finish(std::move(outcome));
}

/// A handler ends its output by closing, and a caller its input by an error with no text.
bool StreamImpl::is_end_of_items(const Error& error) const {
  if (role == Role::item_caller) return error.code == ErrorCode::closed && !is_closed_here_;
  return role == Role::item_handler && error.code == ErrorCode::handler_failed &&
         error.message.empty();
}

void StreamImpl::note_use(Kind kind) {
  (kind == Kind::bytes || kind == Kind::sink ? has_raw_bytes_ : has_messages_) = true;
}

}  // namespace hivekad::node
