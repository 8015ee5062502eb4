#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hivekad/operations.hpp>
#include <hivekad/tensor.hpp>

namespace hivekad {

/// One buffer of a message that is made of many, as its sender has it.
struct FrameView {
  std::string_view bytes;
  /// The index of the device that it belongs on. Empty for host memory.
  std::optional<std::uint32_t> device;
};

/// Memory that the host can write to, and whatever keeps it alive.
struct Buffer {
  std::span<char> bytes;
  std::shared_ptr<void> owner;
};

struct Frame {
  Buffer buffer;
  std::optional<std::uint32_t> device;

  std::string_view bytes() const { return {buffer.bytes.data(), buffer.bytes.size()}; }
};

/// Gives at least that many bytes. It is called once for each frame that is not empty, in order: by
/// the thread that receives, or on the node's loop for an asynchronous receive. After a timeout the
/// memory is still being filled, until a later receive has returned it or the stream is closed.
using Allocator = std::function<Buffer(std::size_t size)>;

struct ReceiveOptions {
  /// A longer message is refused, and its stream reset, before anything is allocated.
  std::uint64_t max_bytes = std::uint64_t{4} << 30;
  Duration timeout = kDefaultTimeout;
  std::stop_token stop;
};

struct FrameOptions {
  /// For host frames, and for those of a device that has no allocator. By default, the heap.
  Allocator host;
  std::map<std::uint32_t, Allocator> devices;
  /// For all frames together.
  std::uint64_t max_bytes = std::uint64_t{4} << 30;
  Duration timeout = kDefaultTimeout;
  std::stop_token stop;
};

/// The bytes of an asynchronous send, and whatever keeps them alive until it has ended.
struct Payload {
  Payload(std::string text) {
    auto kept = std::make_shared<const std::string>(std::move(text));
    bytes = *kept;
    owner = std::move(kept);
  }
  Payload(const char* text) : Payload(std::string(text)) {}
  /// Copies nothing. With a null owner, the bytes have to last until the callback.
  Payload(std::string_view view, std::shared_ptr<const void> keeper)
      : bytes(view), owner(std::move(keeper)) {}

  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

namespace node {
class StreamImpl;
}

/// Bytes in both directions between two peers. It needs no thread of its own, any thread may use
/// it, and it may outlive its node. Callbacks are as for a Node.
///
/// Sends go out in the order in which they were made. One receive may wait at a time.
///
/// Calls fail with `closed` once either side has closed the stream, `unreachable` if the link broke
/// or the peer reset it, and `cancelled` if its node or Endpoint has stopped. A receive that times
/// out or is cancelled loses nothing: the next one of the same kind goes on where it stopped. A
/// send that ends that way after it has begun resets the stream, since the peer has only a part.
class Stream {
 public:
  /// One that was moved from may only be destroyed or assigned to.
  Stream(Stream&& other) noexcept = default;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream() { close(); }

  const PeerId& peer() const;

  /// Bytes with nothing around them. read() gives what has come, at least one byte.
  Result<> write(std::string_view bytes, const CallOptions& options = {});
  Result<std::string> read(std::size_t max_bytes, const CallOptions& options = {});

  /// A message in hivemind's convention: an 8-byte big-endian length, and then the bytes.
  Result<> send_bytes(std::string_view message, const CallOptions& options = {});
  Result<std::string> receive_bytes(const ReceiveOptions& options = {});

  /// Such a message, with a value's msgpack in it.
  Result<> send(const Value& value, const CallOptions& options = {});
  Result<Value> receive(const ReceiveOptions& options = {});

  /// Frames go from the sender's buffers to the receiver's without being joined. Stock hivemind
  /// peers do not know this form.
  Result<> send_frames(const std::vector<FrameView>& frames, const CallOptions& options = {});
  Result<std::vector<Frame>> receive_frames(const FrameOptions& options = {});

  /// Tensors as frames, after one frame with their shapes and dtypes. Python's methods of the same
  /// names use the same form. A tensor that is received shares the memory of its frame.
  Result<> send_tensors(const std::vector<Tensor>& tensors, const CallOptions& options = {});
  Result<std::vector<Tensor>> receive_tensors(const FrameOptions& options = {});

  void async_write(Payload bytes, const CallOptions& options, Callback<Result<>> done);
  void async_read(std::size_t max_bytes, const CallOptions& options,
                  Callback<Result<std::string>> done);
  void async_send_bytes(Payload message, const CallOptions& options, Callback<Result<>> done);
  void async_receive_bytes(const ReceiveOptions& options, Callback<Result<std::string>> done);
  void async_send(const Value& value, const CallOptions& options, Callback<Result<>> done);
  void async_receive(const ReceiveOptions& options, Callback<Result<Value>> done);
  /// The frames' bytes have to last until the callback.
  void async_send_frames(const std::vector<FrameView>& frames, const CallOptions& options,
                         Callback<Result<>> done);
  void async_receive_frames(const FrameOptions& options, Callback<Result<std::vector<Frame>>> done);
  /// Shares the tensors' elements, which must stay as they are until the callback.
  void async_send_tensors(const std::vector<Tensor>& tensors, const CallOptions& options,
                          Callback<Result<>> done);
  void async_receive_tensors(const FrameOptions& options,
                             Callback<Result<std::vector<Tensor>>> done);

  /// Ends both directions. What has been sent still arrives, but a send that has not ended fails.
  void close();
  /// Ends the stream as a handler that throws does. A hivekad peer gets `handler_failed`, with this
  /// text, in place of the next message. For a stock peer, or among raw bytes, it is a reset.
  void fail(std::string why);

 private:
  friend class node::StreamImpl;
  friend class ItemStream;
  explicit Stream(std::shared_ptr<node::StreamImpl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<node::StreamImpl> impl_;
};

/// One side of hivemind's streaming call: any number of items each way. Threads, errors and
/// timeouts are as for a Stream.
class ItemStream {
 public:
  Result<> send(std::string_view item, const CallOptions& options = {});
  /// Tells the handler that the input is complete. A caller must, even after a single item. A
  /// handler ends its output by closing the stream, which returning does for it.
  Result<> finish(const CallOptions& options = {});

  /// The next item, or nothing after the last. A handler's error is `handler_failed`.
  Result<std::optional<std::string>> receive(const ReceiveOptions& options = {});

  void async_send(Payload item, const CallOptions& options, Callback<Result<>> done);
  void async_finish(const CallOptions& options, Callback<Result<>> done);
  void async_receive(const ReceiveOptions& options,
                     Callback<Result<std::optional<std::string>>> done);

  /// From the caller, this cancels the handler.
  void close() { stream_.close(); }
  /// From a handler, this ends its output with an error, as throwing does.
  void fail(std::string why) { stream_.fail(std::move(why)); }

 private:
  friend class node::StreamImpl;
  explicit ItemStream(Stream stream) : stream_(std::move(stream)) {}

  Stream stream_;
};

}  // namespace hivekad
