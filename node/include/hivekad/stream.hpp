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

/// The sender's view of a frame, which is one buffer of a message that has many.
struct FrameView {
  std::string_view bytes;
  /// The index of the device, such as a GPU, that the frame belongs on. Empty for host memory.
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

/// Returns a buffer of at least `size` bytes. It is called once for each non-empty frame, in order,
/// in the receiving thread, or on the node's loop for an asynchronous receive. After a timeout the
/// stream keeps writing to the buffer, until a later receive returns it or the stream is closed.
using Allocator = std::function<Buffer(std::size_t size)>;

struct ReceiveOptions {
  /// A longer message is refused, and its stream reset, before anything is allocated.
  std::uint64_t max_bytes = std::uint64_t{4} << 30;
  Duration timeout = kDefaultTimeout;
  std::stop_token stop;
};

struct FrameOptions {
  /// Allocates host frames, and those of any device not in `devices`. The default is the heap.
  Allocator host;
  std::map<std::uint32_t, Allocator> devices;
  /// The limit on the total size of the message's frames.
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
  /// Does not copy the bytes. If `keeper` is null, they must stay valid until the callback runs.
  Payload(std::string_view view, std::shared_ptr<const void> keeper)
      : bytes(view), owner(std::move(keeper)) {}

  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// Takes bytes from the front of a view that lasts for the call, and returns how many it took. It
/// runs on the node's loop, and must not block.
using ByteSink = std::function<std::size_t(std::string_view bytes)>;

namespace node {
class StreamImpl;
}

/// A two-way byte stream between two peers. It is thread-safe, needs no thread of its own, and may
/// outlive its node. Callbacks follow the rules described at Node.
///
/// Sends go out in the order in which they were made. Only one receive may wait at a time.
///
/// Calls fail with `closed` once either side has closed the stream, `unreachable` if the link broke
/// or the peer reset it, and `cancelled` if its node or Endpoint has stopped. A receive that times
/// out or is cancelled loses nothing: the next receive of the same kind continues it. A send that
/// times out or is cancelled after it has begun resets the stream, since the peer has only a part.
class Stream {
 public:
  /// A moved-from Stream may only be destroyed or assigned to.
  Stream(Stream&& other) noexcept = default;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream() { close(); }

  const PeerId& peer() const;
  /// The far end of the stream's connection, as a multiaddr.
  std::string remote_address() const;
  /// All that has arrived, read or not. It tells a slow sender of a long message from a stalled
  /// one.
  std::uint64_t bytes_received() const;

  /// Raw bytes, with no framing. read() waits for at least one byte, and returns what has arrived.
  Result<> write(std::string_view bytes, const CallOptions& options = {});
  Result<std::string> read(std::size_t max_bytes, const CallOptions& options = {});

  /// A message in hivemind's convention: an 8-byte big-endian length, and then the bytes.
  Result<> send_bytes(std::string_view message, const CallOptions& options = {});
  Result<std::string> receive_bytes(const ReceiveOptions& options = {});

  /// A value, sent as msgpack in a message of the form above.
  Result<> send(const Value& value, const CallOptions& options = {});
  Result<Value> receive(const ReceiveOptions& options = {});

  /// Frames go from the sender's buffers to the receiver's without being concatenated. Stock
  /// (unmodified) hivemind peers do not support them.
  Result<> send_frames(const std::vector<FrameView>& frames, const CallOptions& options = {});
  Result<std::vector<Frame>> receive_frames(const FrameOptions& options = {});

  /// Tensors travel as frames, after one frame with their shapes and dtypes. The Python methods of
  /// the same names are compatible. A received tensor shares the memory of its frame.
  Result<> send_tensors(const std::vector<Tensor>& tensors, const CallOptions& options = {});
  Result<std::vector<Tensor>> receive_tensors(const FrameOptions& options = {});

  void async_write(Payload bytes, const CallOptions& options, Callback<Result<>> done);
  void async_read(std::size_t max_bytes, const CallOptions& options,
                  Callback<Result<std::string>> done);
  /// Gives raw bytes to `sink` as they arrive, without copying them. It succeeds as soon as the
  /// sink leaves some, which the next read gets. It has no timeout, and fails when the stream ends.
  void async_read_into(ByteSink sink, Callback<Result<>> done);
  void async_send_bytes(Payload message, const CallOptions& options, Callback<Result<>> done);
  void async_receive_bytes(const ReceiveOptions& options, Callback<Result<std::string>> done);
  void async_send(const Value& value, const CallOptions& options, Callback<Result<>> done);
  void async_receive(const ReceiveOptions& options, Callback<Result<Value>> done);
  /// The frames' bytes must stay valid until the callback runs.
  void async_send_frames(const std::vector<FrameView>& frames, const CallOptions& options,
                         Callback<Result<>> done);
  void async_receive_frames(const FrameOptions& options, Callback<Result<std::vector<Frame>>> done);
  /// The tensors' elements are not copied, and must not change until the callback runs.
  void async_send_tensors(const std::vector<Tensor>& tensors, const CallOptions& options,
                          Callback<Result<>> done);
  void async_receive_tensors(const FrameOptions& options,
                             Callback<Result<std::vector<Tensor>>> done);

  /// Closes both directions. Finished sends still arrive, but a send that is in progress fails.
  void close();
  /// Ends the stream with an error, as an exception from a handler does. A hivekad peer gets
  /// `handler_failed` with `why` in place of the next message. If the peer is stock hivemind, or
  /// raw bytes are in use, the stream is just reset.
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
  /// Tells the handler that the input is complete. The caller must call this, even after a single
  /// item. A handler instead ends its output by closing the stream, which happens when it returns.
  Result<> finish(const CallOptions& options = {});

  /// Returns the next item, or nothing after the last. A handler's error is `handler_failed`.
  Result<std::optional<std::string>> receive(const ReceiveOptions& options = {});

  void async_send(Payload item, const CallOptions& options, Callback<Result<>> done);
  void async_finish(const CallOptions& options, Callback<Result<>> done);
  void async_receive(const ReceiveOptions& options,
                     Callback<Result<std::optional<std::string>>> done);

  /// On the caller's side, this cancels the handler.
  void close() { stream_.close(); }
  /// On the handler's side, this ends the output with an error, as throwing does.
  void fail(std::string why) { stream_.fail(std::move(why)); }

 private:
  friend class node::StreamImpl;
  explicit ItemStream(Stream stream) : stream_(std::move(stream)) {}

  Stream stream_;
};

}  // namespace hivekad
