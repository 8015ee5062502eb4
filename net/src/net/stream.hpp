#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>

#include "net/address_book.hpp"
#include "net/multiaddr.hpp"

namespace hivekad::net {

/// How a connection ended.
enum class Disconnect {
  closed_by_us,    ///< It was idle or evicted, or we asked.
  closed_by_peer,  ///< The peer said goodbye: it evicted us, or is stopping.
  broken,          ///< No goodbye came, or the peer broke the protocol.
};

/// Any may be left empty. None is called from inside a call to the Stream or the Host, except
/// Host::close(). If one throws, the stream fails.
struct StreamEvents {
  /// Bytes as they come. The view lasts for the call.
  std::function<void(std::string_view data)> on_data;
  /// Instead of on_data: whole varint-length-prefixed messages, not copied if they came whole.
  std::function<void(std::string_view message)> on_message;
  /// A longer message fails the stream as soon as its length is read.
  std::size_t max_message_bytes = std::size_t{4} << 20;
  /// If set, such a message is skipped instead, and this is told its size and its first bytes.
  std::function<void(std::size_t size, std::string_view head)> on_oversized;
  /// The peer closed its side in good order, and all its data was delivered. We may still write.
  std::function<void()> on_end;
  /// The stream is dead, and this is its last event. `unsupported`: the peer lacks the protocol.
  /// `unreachable`: a reset, a lost connection or a failed dial, which may also be `timed_out`.
  /// `malformed`: a bad message. `refused`: one of our limits. `cancelled`: the host closed.
  std::function<void(const Error& error)> on_error;
  /// The peer accepted the protocol of a stream that we opened.
  std::function<void()> on_open;
  /// queued_bytes() was above zero and is zero again.
  std::function<void()> on_drained;
};

class StreamState;

/// The one owner of a stream. Any call, and destruction, is safe from inside its own events, and
/// after its connection or Host is gone. A default or moved-from one is empty and tests false.
class Stream {
 public:
  Stream() = default;
  explicit Stream(std::shared_ptr<StreamState> state) : state_(std::move(state)) {}
  Stream(Stream&& other) noexcept = default;
  Stream& operator=(Stream&& other) noexcept;
  /// Ends all events. After close(), what is queued is still sent; otherwise this is a reset.
  ~Stream();

  explicit operator bool() const { return state_ != nullptr; }

  /// Sets or replaces the events. Whatever arrived before the first call is held until then.
  void listen(StreamEvents events);

  /// Takes all of the data or none: it refuses past Limits::max_queued_bytes, and the stream
  /// stays usable. All that is written to a peer in one turn is sent together at its end.
  Result<> write(std::string_view data);
  /// The same, with the length in front as a varint.
  Result<> write_message(std::string_view message);
  /// Like write(), of any size and with no copy: the data has to last until on_drained, or the end
  /// of the stream or of this handle. False if the stream cannot take it now, as during the dial.
  [[nodiscard]] bool lend(std::string_view data);
  /// Bytes held back by the dial, by the peer's window or by a full socket.
  std::size_t queued_bytes() const;

  /// Ends our side once the queue is sent. Reading goes on.
  void close();
  /// Aborts both sides and drops the queue. No event follows.
  void reset();

  /// Stops delivery and window updates, so that the peer has to stop too.
  void pause();
  void resume();

  /// For on_error. If the peer had closed its side in good order, this is what a paused reader has
  /// still to see of its data.
  std::optional<std::string> take_unread();

  /// An idle stream does not keep its connection from being evicted or timed out.
  void set_idle(bool idle);

  const PeerId& peer() const;
  /// Empty until there is a connection.
  const Multiaddr& remote_address() const;
  /// `network` until there is a connection.
  Link link() const;
  /// Set if the stream failed because its connection ended. Unless that is `broken`, the peer
  /// may be well, and a new stream is worth a try.
  std::optional<Disconnect> disconnect() const;

 private:
  std::shared_ptr<StreamState> state_;
};

}  // namespace hivekad::net
