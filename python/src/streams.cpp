#include "streams.hpp"

#include <algorithm>
#include <chrono>

#include "binding.hpp"
#include "call.hpp"
#include "core/errors.hpp"
#include "tensors.hpp"

namespace hivekad::python {
namespace {

using Bytestream = Handle<Slot<Stream>>;
using Items = Handle<Slot<ItemStream>>;

/// `send(stream, options)`. An interrupted send closes the stream, since the peer has only a part.
nb::object sending(const auto& self, Arg timeout, auto send) {
  return blocking(
      [stream = self->use(), options = CallOptions{to_timeout(timeout)},
       send = std::move(send)](const std::stop_token& stop) {
        const std::stop_callback on_stop(stop, [&] { stream->close(); });
        return send(*stream, options);
      },
      as_none);
}

/// `receive(stream, timeout)`. One that times out loses nothing, so it is made in short steps.
auto receiving(const auto& self, Arg given, const auto& receive) {
  using Clock = std::chrono::steady_clock;
  require_may_wait();
  const auto stream = self->use();
  const Duration timeout = to_timeout(given);
  const auto deadline = Clock::now() + timeout;
  for (;;) {
    const auto start = Clock::now();
    const Duration step = std::clamp<Duration>(deadline - start, {}, kSignalInterval);
    auto result = without_gil([&] { return receive(*stream, step); });
    // An early timeout is not this step's: it is why the stream was reset.
    if (result || result.error().code != ErrorCode::timed_out || Clock::now() < start + step) {
      return std::move(result).value();
    }
    check_signals();
    if (Clock::now() >= deadline) {
      throw Exception(
          fail(ErrorCode::timed_out, "nothing whole came within {:g} s", to_seconds(timeout)));
    }
  }
}

auto receive_message(const auto& self, Arg max_bytes, Arg timeout, auto method) {
  const std::uint64_t most = to_count(max_bytes, "max_bytes");
  return receiving(self, timeout,
                   [&](auto& stream, Duration step) { return (stream.*method)({most, step}); });
}

/// The local tensor outlives the send, so that its buffer is let go here, with the GIL.
nb::object send_buffer(const auto& self, Arg data, Arg timeout, auto method) {
  const Tensor tensor = to_tensor(data).tensor;
  return sending(self, timeout, [tensor, method](auto& stream, const CallOptions& options) {
    return (stream.*method)(tensor.bytes(), options);
  });
}

nb::object send_frames(const Bytestream& self, Arg frames, Arg timeout) {
  std::vector<Tensor> tensors;
  for (const Arg frame : frames) tensors.push_back(to_tensor(frame).tensor);
  return sending(self, timeout, [tensors](Stream& stream, const CallOptions& options) {
    std::vector<FrameView> views;
    views.reserve(tensors.size());
    for (const Tensor& tensor : tensors) views.push_back({tensor.bytes()});
    return stream.send_frames(views, options);
  });
}

nb::object receive_frames(const Bytestream& self, Arg max_bytes, Arg timeout) {
  const std::uint64_t most = to_count(max_bytes, "max_bytes");
  const auto frames = receiving(self, timeout, [&](Stream& stream, Duration step) {
    return stream.receive_frames({.max_bytes = most, .timeout = step});
  });
  return list_of(frames, [](const Frame& frame) {
    const auto& [bytes, owner] = frame.buffer;
    return tensor_of(Tensor::borrow({std::ssize(bytes)}, DType::uint8, bytes, owner).value());
  });
}

template <class T>
void close(const Handle<Slot<T>>& self) {
  if (const auto stream = self->peek()) without_gil([&] { stream->close(); });
}

void bind_bytestream(nb::module_& module) {
  nb::class_<Bytestream> type(module, "Stream");
  add(type, "peer_id", [](const Bytestream& self) { return peer_of(self->use()->peer()); });
  add(type, "write", [](const Bytestream& self, Arg data, Arg timeout) {
    return send_buffer(self, data, timeout, &Stream::write);
  });
  add(type, "read", [](const Bytestream& self, Arg max_bytes, Arg timeout) {
    const std::uint64_t most = to_count(max_bytes, "max_bytes");
    return bytes_of(receiving(
        self, timeout, [&](Stream& stream, Duration step) { return stream.read(most, {step}); }));
  });
  add(type, "send_bytes", [](const Bytestream& self, Arg data, Arg timeout) {
    return send_buffer(self, data, timeout, &Stream::send_bytes);
  });
  add(type, "receive_bytes", [](const Bytestream& self, Arg max_bytes, Arg timeout) {
    return bytes_of(receive_message(self, max_bytes, timeout, &Stream::receive_bytes));
  });
  add(type, "send_frames", send_frames);
  add(type, "receive_frames", receive_frames);
  add(type, "close", &close<Stream>);
}

void bind_items(nb::module_& module) {
  nb::class_<Items> type(module, "ItemStream");
  add(type, "send", [](const Items& self, Arg item, Arg timeout) {
    return send_buffer(self, item, timeout, &ItemStream::send);
  });
  add(type, "finish", [](const Items& self, Arg timeout) {
    return sending(self, timeout, [](ItemStream& items, const CallOptions& options) {
      return items.finish(options);
    });
  });
  add(type, "receive", [](const Items& self, Arg max_bytes, Arg timeout) {
    const auto item = receive_message(self, max_bytes, timeout, &ItemStream::receive);
    return item ? bytes_of(*item) : nb::none();
  });
  add(type, "close", &close<ItemStream>);
}

}  // namespace

void bind_streams(nb::module_& module) {
  bind_bytestream(module);
  bind_items(module);
}

}  // namespace hivekad::python
