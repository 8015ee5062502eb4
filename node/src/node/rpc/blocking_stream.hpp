#pragma once

#include <any>
#include <atomic>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/stream.hpp>

#include "net/calls/framing.hpp"
#include "node/rpc/abort_list.hpp"
#include "node/rpc/frame_memory.hpp"

namespace hivekad::node {

/// A Channel for threads that may block. A read that times out goes on behind the scenes, and the
/// next one takes up its result.
class BlockingStream {
 public:
  /// On the loop. `loop` also keeps whatever owns it alive.
  BlockingStream(std::shared_ptr<net::Loop> loop, std::shared_ptr<net::Channel> channel,
                 AbortList& endpoint);
  BlockingStream(const BlockingStream&) = delete;
  BlockingStream& operator=(const BlockingStream&) = delete;
  ~BlockingStream();

  const PeerId& peer() const { return channel_->peer(); }

  Result<> write(std::vector<std::string_view> parts, Duration timeout);

  Result<std::string> read_some(std::size_t max_bytes, Duration timeout);
  Result<std::string> read_message(const ReceiveOptions& options);
  Result<std::string> read_item(const ReceiveOptions& options);
  Result<std::vector<Frame>> read_frames(const FrameOptions& options);

  void close();
  void abort(const Error& why);

  /// How the stream has been used, which says whether a failure can take the place of a message.
  std::atomic<bool> has_raw_bytes = false;
  std::atomic<bool> has_messages = false;
  std::atomic<bool> is_closed_here = false;

 private:
  enum class Kind { bytes, message, item, frame_heads, frame_bodies };

  /// Starts a read of that kind on the loop, unless one is under way, and waits for it.
  template <class T>
  Result<T> await(Kind kind, Duration timeout, const std::function<void(net::Received<T>)>& start);
  Result<> allocate(const std::vector<net::FrameHead>& heads, const FrameOptions& options);

  const std::shared_ptr<net::Loop> loop_;
  std::shared_ptr<net::Channel> channel_;
  AbortList::Ticket ticket_;

  std::mutex write_mutex_;
  std::mutex read_mutex_;
  std::optional<Kind> pending_kind_;
  /// The future of the read under way, whose type follows from its kind.
  std::any pending_;
  std::vector<Frame> frames_;
  const std::shared_ptr<FrameMemory> memory_ = std::make_shared<FrameMemory>();
};

}  // namespace hivekad::node
