// A Stream's frames, and the tensors that travel in them. docs/calls.md has the formats.

#include <utility>

#include <hivekad/stream.hpp>

#include "node/rpc/stream_impl.hpp"

namespace hivekad {
namespace {

using node::Call;
using node::StreamImpl;
using Kind = StreamImpl::Kind;
using Frames = Result<std::vector<Frame>>;

/// Far more than the descriptions of net::kMaxFrames real tensors take.
constexpr std::uint64_t kMaxDescriptionBytes = std::uint64_t{1} << 30;

Call<Result<>> sending(StreamImpl& stream, const std::vector<FrameView>& frames,
                       std::shared_ptr<const void> owner, const CallOptions& options) {
  if (frames.size() > net::kMaxFrames) {
    return [error = net::too_many_frames(frames.size())](auto&, const auto& done) { done(error); };
  }
  std::vector<net::FrameHead> heads;
  std::vector<std::string_view> parts;
  for (const auto& [bytes, device] : frames) {
    heads.push_back({bytes.size(), device});
    parts.push_back(bytes);
  }
  return stream.sending(
      {Kind::frame_heads, net::encode_frame_heads(heads), std::move(parts), std::move(owner)},
      options);
}

Call<Result<>> sending(StreamImpl& stream, const std::vector<Tensor>& tensors,
                       const CallOptions& options) {
  List descriptions;
  for (const Tensor& tensor : tensors) {
    descriptions.emplace_back(List{List(tensor.shape().begin(), tensor.shape().end()),
                                   to_string(tensor.dtype()), tensor.requires_grad()});
  }
  const auto kept = std::make_shared<std::pair<std::string, std::vector<Tensor>>>(
      Value(std::move(descriptions)).to_msgpack(), tensors);
  std::vector<FrameView> frames = {{kept->first}};
  for (const Tensor& tensor : tensors) frames.push_back({tensor.bytes(), tensor.device_index()});
  return sending(stream, frames, kept, options);
}

Frames allocate(node::FrameMemory& memory, const std::vector<net::FrameHead>& heads,
                const FrameOptions& options) try {
  std::vector<Frame> frames;
  for (const auto& [size, device] : heads) {
    Frame& frame = frames.emplace_back(Frame{.device = device});
    if (size == 0) continue;
    const auto own = device ? options.devices.find(*device) : options.devices.end();
    const Allocator& allocator = own != options.devices.end() ? own->second : options.host;
    frame.buffer = allocator ? allocator(size) : memory.allocate(size);
    if (frame.buffer.bytes.size() < size) {
      return fail(ErrorCode::local_failure, "an allocator gave {} bytes for a frame of {}",
                  frame.buffer.bytes.size(), size);
    }
    frame.buffer.bytes = frame.buffer.bytes.first(size);
  }
  return frames;
} catch (const std::exception& error) {
  return fail(ErrorCode::local_failure, "cannot allocate a frame: {}", error.what());
}

// A receive has two steps, so that the user's allocators can run in the user's thread between them.

Call<Result<StreamImpl::Received>> receiving_heads(StreamImpl& stream,
                                                   const FrameOptions& options) {
  return stream.receiving({Kind::frame_heads, options.max_bytes}, {options.timeout, options.stop});
}

Call<Frames> receiving_bodies(StreamImpl& stream, const StreamImpl::Received& heads,
                              const FrameOptions& options, Instant deadline) {
  const auto* fresh = std::get_if<std::vector<net::FrameHead>>(&heads);
  Frames frames =
      fresh != nullptr ? allocate(*stream.memory, *fresh, options) : std::vector<Frame>();
  if (!frames) {
    stream.abort(frames.error());
    return [frames](auto&, const auto& done) { done(frames); };
  }
  return node::then(stream.receiving({Kind::frame_bodies, 0, std::move(*frames)},
                                     {deadline - net::Clock::now(), options.stop}),
                    [](Result<StreamImpl::Received> filled) -> Frames {
                      if (!filled) return filled.error();
                      return std::get<std::vector<Frame>>(std::move(*filled));
                    });
}

Result<Tensor> tensor_in(const Value& description, const Frame& frame) {
  const Error bad{ErrorCode::malformed, "a description is not [shape, dtype, requires_grad]"};
  const auto* fields = description.get_if<List>();
  if (fields == nullptr || fields->size() != 3) return bad;
  const auto* lengths = (*fields)[0].get_if<List>();
  const auto* name = (*fields)[1].get_if<std::string>();
  const auto* requires_grad = (*fields)[2].get_if<bool>();
  if (lengths == nullptr || name == nullptr || requires_grad == nullptr) return bad;
  Tensor::Shape shape;
  for (const Value& length : *lengths) {
    if (length.get_if<std::int64_t>() == nullptr) return bad;
    shape.push_back(length.as<std::int64_t>());
  }
  const auto dtype = parse_dtype(*name);
  if (!dtype) return dtype.error();
  auto tensor = Tensor::borrow(std::move(shape), *dtype, frame.buffer.bytes, frame.buffer.owner);
  if (!tensor) return tensor;
  tensor->set_requires_grad(*requires_grad);
  tensor->set_device_index(frame.device);
  return tensor;
}

Result<std::vector<Tensor>> tensors_in(const Frames& frames) {
  if (!frames) return frames.error();
  const auto no_tensors = [](std::string_view why) {
    return fail(ErrorCode::malformed, "the frames hold no tensors: {}", why);
  };
  if (frames->empty()) return no_tensors("there are none");
  const auto head = Value::from_msgpack(frames->front().bytes(), kMaxDescriptionBytes);
  const auto* descriptions = head ? head->get_if<List>() : nullptr;
  if (descriptions == nullptr || descriptions->size() + 1 != frames->size()) {
    return no_tensors("the first does not describe the others");
  }
  std::vector<Tensor> tensors;
  for (const Value& description : *descriptions) {
    auto tensor = tensor_in(description, (*frames)[tensors.size() + 1]);
    if (!tensor) return no_tensors(tensor.error().message);
    tensors.push_back(std::move(*tensor));
  }
  return tensors;
}

}  // namespace

Result<> Stream::send_frames(const std::vector<FrameView>& frames, const CallOptions& options) {
  return impl_->wait_for(sending(*impl_, frames, nullptr, options));
}

Frames Stream::receive_frames(const FrameOptions& options) {
  const Instant deadline = deadline_after(net::Clock::now(), options.timeout);
  const auto heads = impl_->wait_for(receiving_heads(*impl_, options));
  if (!heads) return heads.error();
  return impl_->wait_for(receiving_bodies(*impl_, *heads, options, deadline));
}

Result<> Stream::send_tensors(const std::vector<Tensor>& tensors, const CallOptions& options) {
  return impl_->wait_for(sending(*impl_, tensors, options));
}

Result<std::vector<Tensor>> Stream::receive_tensors(const FrameOptions& options) {
  return tensors_in(receive_frames(options));
}

void Stream::async_send_frames(const std::vector<FrameView>& frames, const CallOptions& options,
                               Callback<Result<>> done) {
  impl_->launch(sending(*impl_, frames, nullptr, options), std::move(done));
}

void Stream::async_receive_frames(const FrameOptions& options, Callback<Frames> done) {
  auto on_heads = [impl = impl_, options, done = std::move(done),
                   deadline = deadline_after(net::Clock::now(), options.timeout)](
                      const Result<StreamImpl::Received>& heads) {
    if (!heads) return done ? done(heads.error()) : void();
    impl->launch(receiving_bodies(*impl, *heads, options, deadline), done);
  };
  impl_->launch<Result<StreamImpl::Received>>(receiving_heads(*impl_, options),
                                              std::move(on_heads));
}

void Stream::async_send_tensors(const std::vector<Tensor>& tensors, const CallOptions& options,
                                Callback<Result<>> done) {
  impl_->launch(sending(*impl_, tensors, options), std::move(done));
}

void Stream::async_receive_tensors(const FrameOptions& options,
                                   Callback<Result<std::vector<Tensor>>> done) {
  async_receive_frames(options, [done = std::move(done)](const Frames& frames) {
    if (done) done(tensors_in(frames));
  });
}

}  // namespace hivekad
