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
#include <vector>

#include <hivekad/operations.hpp>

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

/// Gives at least that many bytes. It runs in the thread that receives, once for each frame that
/// is not empty, in order. After a timeout the memory is still being filled, until a later receive
/// has returned it or the stream is closed.
using Allocator = std::function<Buffer(std::size_t size)>;

struct ReceiveOptions {
  /// A longer message is refused, and its stream reset, before anything is allocated.
  std::uint64_t max_bytes = std::uint64_t{4} << 30;
  Duration timeout = kDefaultTimeout;
};

struct FrameOptions {
  /// For host frames, and for those of a device that has no allocator. By default, the heap.
  Allocator host;
  std::map<std::uint32_t, Allocator> devices;
  /// For all frames together.
  std::uint64_t max_bytes = std::uint64_t{4} << 30;
  Duration timeout = kDefaultTimeout;
};

namespace node {
class BlockingStream;
}

/// Bytes in both directions between two peers. One thread may send while another receives, and
/// any may close it. It may outlive its node.
///
/// Calls fail with `closed` once either side has closed it, `unreachable` if the link broke or the
/// peer reset it, and `cancelled` if its node or Endpoint stopped. A receive that times out loses
/// nothing: the next one of the same kind goes on where it stopped. A send that times out resets
/// the stream, since the peer has only a part.
class Stream {
 public:
  explicit Stream(std::shared_ptr<node::BlockingStream> impl) : impl_(std::move(impl)) {}
  Stream(Stream&& other) noexcept = default;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream() { close(); }

  const PeerId& peer() const;

  /// Bytes with nothing around them. read() gives what has come, at least one byte.
  Result<> write(std::string_view bytes, const CallOptions& options = {});
  Result<std::string> read(std::size_t max_bytes, const CallOptions& options = {});

  /// hivemind's convention: an 8-byte big-endian length, and then the bytes.
  Result<> send_bytes(std::string_view message, const CallOptions& options = {});
  Result<std::string> receive_bytes(const ReceiveOptions& options = {});

  /// The same, around a value's msgpack.
  Result<> send(const Value& value, const CallOptions& options = {});
  Result<Value> receive(const ReceiveOptions& options = {});

  /// Frames go from the sender's buffers to the receiver's without being joined. Only our own
  /// nodes know this form.
  Result<> send_frames(const std::vector<FrameView>& frames, const CallOptions& options = {});
  Result<std::vector<Frame>> receive_frames(const FrameOptions& options = {});

  /// Ends both directions. What has been sent still arrives.
  void close();

 private:
  std::shared_ptr<node::BlockingStream> impl_;
};

/// One side of hivemind's streaming call: any number of items each way. Threads, errors and
/// timeouts are as for a Stream.
class ItemStream {
 public:
  enum class Side { caller, handler };

  ItemStream(std::shared_ptr<node::BlockingStream> impl, Side side)
      : impl_(impl), stream_(std::move(impl)), side_(side) {}

  Result<> send(std::string_view item, const CallOptions& options = {});
  /// Tells the handler that the input is complete. A caller must, even after a single item. A
  /// handler ends its output by returning.
  Result<> finish(const CallOptions& options = {});

  /// The next item, or nothing after the last. A handler's error is `handler_failed`.
  Result<std::optional<std::string>> receive(const ReceiveOptions& options = {});

  /// From the caller, this cancels the handler.
  void close() { stream_.close(); }

 private:
  std::shared_ptr<node::BlockingStream> impl_;
  Stream stream_;
  Side side_;
  bool has_ended_ = false;
};

}  // namespace hivekad
