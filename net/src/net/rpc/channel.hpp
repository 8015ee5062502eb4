#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "net/byte_queue.hpp"
#include "net/loop.hpp"
#include "net/stream.hpp"

namespace hivekad::net {

/// Wraps a Stream in reads and writes of any size that complete as a whole. One read and one write
/// may be pending at a time. As with stock peers, there is no half-close. A callback may run before
/// its call returns, and the memory given to an operation has to last until its callback.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  using Done = std::function<void(Result<>)>;
  /// Returns how many of the bytes it took. It must not call the channel.
  using Sink = std::function<std::size_t(std::string_view)>;

  static std::shared_ptr<Channel> on(Loop& loop, Stream stream);
  Channel(Loop& loop, Stream stream);

  const PeerId& peer() const { return peer_; }
  /// Empty unless the stream is open.
  Multiaddr remote_address() const { return stream_ ? stream_.remote_address() : Multiaddr(); }
  std::uint64_t bytes_received() const { return bytes_received_; }

  /// For a stream that we opened: when the peer has accepted its protocol, or it has failed.
  void when_open(Done done) { on_open_ = std::move(done); }
  /// When either side has ended it. What has come may still be unread.
  void when_ended(Task task);

  /// Fills the buffers. The error is `closed` only if the stream ended before their first byte.
  void read(std::vector<std::span<char>> buffers, Done done);
  /// Appends between `least` and `most` bytes, touching memory only as they come.
  void read(std::string& out, std::size_t least, std::size_t most, Done done);
  /// Offers bytes to the sink as they come, and succeeds once it leaves some.
  void read(Sink sink, Done done);

  /// Sends the parts in order. Small ones leave in this turn's one write, and large ones are
  /// encrypted from where they are.
  void write(std::vector<std::string_view> parts, Done done);

  /// What a failed read means to a reader who has had a part of its message already.
  Error in_mid_message(const Error& why) const;

  /// What has been written still arrives, unless a write is under way.
  void close();
  /// Resets the stream, and fails all operations, now and later, with that error.
  void abort(const Error& why);

 private:
  struct Reading {
    std::vector<std::span<char>> buffers;
    std::size_t next = 0;
    std::string* out = nullptr;
    Sink sink;
    std::size_t least = 0;
    std::size_t most = 0;
    std::size_t got = 0;
    Done done;

    void take(std::string_view& data);
  };

  struct Writing {
    std::vector<std::string_view> parts;
    std::size_t next = 0;
    Done done;
  };

  void listen();
  void on_data(std::string_view data);
  void on_error(const Error& error);
  void serve_reading();
  void pump();
  void end(const Error& why);

  Stream stream_;
  const PeerId peer_;
  Timer retry_;
  ByteQueue inbox_;
  std::uint64_t bytes_received_ = 0;
  std::optional<Reading> reading_;
  std::optional<Writing> writing_;
  std::optional<Error> ended_;
  bool is_closed_here_ = false;
  Done on_open_;
  Task on_ended_;
};

}  // namespace hivekad::net
