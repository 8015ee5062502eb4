#include "streams.hpp"

#include "binding.hpp"
#include "call.hpp"
#include "tensors.hpp"

namespace hivekad::python {
namespace {

using Bytestream = Handle<Slot<Stream>>;
using Items = Handle<Slot<ItemStream>>;

/// `send(stream, options, done)`. What it borrows is free again when this returns or throws.
nb::object sending(const auto& self, Arg timeout, const auto& send) {
  require_may_wait();
  const auto stream = self->use();
  Call call;
  send(*stream, CallOptions{to_timeout(timeout), call.token()}, call.finisher(as_none));
  return call.get_to_the_end();
}

/// `receive(stream, timeout)`.
auto receiving(const auto& self, Arg timeout, const auto& receive) {
  const auto stream = self->use();
  return in_steps(to_timeout(timeout), "with nothing whole received",
                  [&](Duration step) { return receive(*stream, step); });
}

auto receive_message(const auto& self, Arg max_bytes, Arg timeout, auto method) {
  const std::uint64_t most = to_count(max_bytes, "max_bytes");
  return receiving(self, timeout,
                   [&](auto& stream, Duration step) { return (stream.*method)({most, step}); });
}

// The tensors here outlive their sends, so that their buffers are let go with the GIL.

nb::object send_buffer(const auto& self, Arg data, Arg timeout, auto method) {
  const Tensor tensor = to_tensor(data).tensor;
  return sending(self, timeout, [&](auto& stream, const CallOptions& options, auto done) {
    (stream.*method)({tensor.bytes(), nullptr}, options, std::move(done));
  });
}

std::vector<Tensor> to_tensors(Arg objects) {
  std::vector<Tensor> tensors;
  for (const Arg object : objects) tensors.push_back(to_tensor(object).tensor);
  return tensors;
}

nb::object send_frames(const Bytestream& self, Arg frames, Arg timeout) {
  const std::vector<Tensor> tensors = to_tensors(frames);
  std::vector<FrameView> views;
  views.reserve(tensors.size());
  for (const Tensor& tensor : tensors) views.push_back({tensor.bytes(), tensor.device_index()});
  return sending(self, timeout, [&](Stream& stream, const CallOptions& options, auto done) {
    stream.async_send_frames(views, options, std::move(done));
  });
}

nb::object send_tensors(const Bytestream& self, Arg given, Arg timeout) {
  std::vector<Tensor> tensors = to_tensors(given);
  std::vector<Tensor> borrowed;
  for (Tensor& tensor : tensors) {
    borrowed.push_back(
        Tensor::borrow(tensor.shape(), tensor.dtype(), tensor.mutable_bytes()).value());
    borrowed.back().set_requires_grad(tensor.requires_grad());
    borrowed.back().set_device_index(tensor.device_index());
  }
  return sending(self, timeout, [&](Stream& stream, const CallOptions& options, auto done) {
    stream.async_send_tensors(borrowed, options, std::move(done));
  });
}

nb::object receive_tensors(const Bytestream& self, Arg max_bytes, Arg timeout) {
  const std::uint64_t most = to_count(max_bytes, "max_bytes");
  const auto tensors = receiving(self, timeout, [&](Stream& stream, Duration step) {
    return stream.receive_tensors({.max_bytes = most, .timeout = step});
  });
  return list_of(tensors, tensor_of);
}

nb::object receive_frames(const Bytestream& self, Arg max_bytes, Arg timeout) {
  const std::uint64_t most = to_count(max_bytes, "max_bytes");
  const auto frames = receiving(self, timeout, [&](Stream& stream, Duration step) {
    return stream.receive_frames({.max_bytes = most, .timeout = step});
  });
  return list_of(frames, [](const Frame& frame) {
    const auto& [bytes, owner] = frame.buffer;
    Tensor tensor = Tensor::borrow({std::ssize(bytes)}, DType::uint8, bytes, owner).value();
    tensor.set_device_index(frame.device);
    return tensor_of(std::move(tensor));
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
    return send_buffer(self, data, timeout, &Stream::async_write);
  });
  add(type, "read", [](const Bytestream& self, Arg max_bytes, Arg timeout) {
    const std::uint64_t most = to_count(max_bytes, "max_bytes");
    return bytes_of(receiving(
        self, timeout, [&](Stream& stream, Duration step) { return stream.read(most, {step}); }));
  });
  add(type, "send_bytes", [](const Bytestream& self, Arg data, Arg timeout) {
    return send_buffer(self, data, timeout, &Stream::async_send_bytes);
  });
  add(type, "receive_bytes", [](const Bytestream& self, Arg max_bytes, Arg timeout) {
    return bytes_of(receive_message(self, max_bytes, timeout, &Stream::receive_bytes));
  });
  add(type, "send_frames", send_frames);
  add(type, "receive_frames", receive_frames);
  add(type, "send_tensors", send_tensors);
  add(type, "receive_tensors", receive_tensors);
  add(type, "close", &close<Stream>);
}

void bind_items(nb::module_& module) {
  nb::class_<Items> type(module, "ItemStream");
  add(type, "send", [](const Items& self, Arg item, Arg timeout) {
    return send_buffer(self, item, timeout, &ItemStream::async_send);
  });
  add(type, "finish", [](const Items& self, Arg timeout) {
    return sending(self, timeout, [](ItemStream& items, const CallOptions& options, auto done) {
      items.async_finish(options, std::move(done));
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
