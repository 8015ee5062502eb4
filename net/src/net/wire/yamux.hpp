#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <hivekad/result.hpp>

#include "net/chunk_queue.hpp"
#include "net/limits.hpp"
#include "net/wire/role.hpp"
#include "net/wire/yamux_frame.hpp"

namespace hivekad::net {

/// One side of a yamux session: framing, flow-control windows, and round-robin sending among
/// streams. It has no callbacks, so its owner may do anything between two events. A call about a
/// stream that is gone does nothing.
class Yamux {
 public:
  static constexpr std::size_t kInitialWindow = 256 * 1024;
  /// The usual and largest batch_bytes().
  static constexpr std::size_t kBatchBytes = 1024 * 1024;

  struct Event {
    enum class Kind {
      none,     ///< The input has run out.
      opened,   ///< The peer opened a stream.
      refused,  ///< It opened one too many, which we reset.
      data,
      ended,
      reset,  ///< The stream is gone.
      goodbye,
    };
    Kind kind = Kind::none;
    StreamId stream = 0;
    std::string_view data;
  };

  Yamux(Role role, const Limits& limits);

  /// Takes bytes from the front of `input` until something happens. An error ends the session.
  Result<Event> next(std::string_view& input);

  /// False while max_streams of ours are open, or the peer has yet to acknowledge too many.
  bool may_open() const;
  /// Only if may_open().
  StreamId open();
  /// Returns how many of the stream's bytes are waiting now.
  std::size_t write(StreamId id, std::string_view data);
  /// Like write(), with no copy: the bytes have to last while any are waiting. What is left of them
  /// is copied after all by the stream's next write, loan or abandon().
  void lend(StreamId id, std::string_view data);
  /// Ends our side after what is waiting.
  void finish(StreamId id);
  /// For a finished stream: no more events, and it is forgotten once all is sent.
  void abandon(StreamId id);
  void reset(StreamId id);
  /// The reader is done with that many bytes, so the peer may send as many more.
  void consume(StreamId id, std::size_t size);
  /// The peer's multiplexer answers it, whatever its application is doing.
  void ping() { put({Frame::kPing, Frame::kSyn}); }
  /// Anything after this in the output will be ignored.
  void say_goodbye(bool in_good_order);

  /// Stream data joins the output until that is this long, and then waits in its stream.
  std::size_t batch_bytes() const { return batch_bytes_; }
  void set_batch_bytes(std::size_t bytes) { batch_bytes_ = bytes; }
  /// Lets windows grow past Limits::stream_window, if the link carries that much in a round trip.
  void set_link_capacity(std::size_t bytes) { link_capacity_ = bytes; }
  /// How far they have done so, all together.
  std::size_t extra_window() const { return extra_window_; }

  std::size_t waiting(StreamId id) const;
  /// All bytes that we hold unsent: the output, and what waits in streams without being lent.
  std::size_t queued() const { return output_.size() + waiting_; }
  /// Whether fill_output() has more to give.
  bool can_fill() const { return !ready_.empty(); }
  /// Moves waiting bytes to the output, stream by stream. Returns the streams that it emptied.
  /// The output may then refer to lent bytes, so send it at once.
  std::vector<StreamId> fill_output();
  std::size_t output_size() const { return output_.size() + lent_in_output_; }
  /// Calls visit(bytes) for each part of the output. There is only one, unless bytes were lent.
  void visit_output(const auto& visit) const {
    std::size_t done = 0;
    for (const auto& [position, bytes] : loans_) {
      visit(std::string_view(output_).substr(done, position - done));
      visit(bytes);
      done = position;
    }
    visit(std::string_view(output_).substr(done));
  }
  void clear_output();

 private:
  /// What one stream sends before the next has its turn. It fills one Noise record.
  static constexpr std::size_t kSliceBytes = 65535 - 16;

  struct Channel {
    std::uint64_t send_window = kInitialWindow;
    std::size_t receive_window = kInitialWindow;  // what the peer may still send
    std::size_t window_size = kInitialWindow;
    std::size_t consumed = 0;  // since our last window update
    ChunkQueue<kSliceBytes> outbox;
    std::string_view lent;  // comes after the outbox
    bool ready = false;     // whether it is in ready_
    bool is_unacknowledged = false;
    bool finished = false;
    bool peer_finished = false;
    bool abandoned = false;

    std::size_t waiting() const { return outbox.size() + lent.size(); }
  };

  /// Lent bytes that belong at that position of output_.
  struct Loan {
    std::size_t position;
    std::string_view bytes;
  };

  std::optional<Frame> take_header(std::string_view& input);
  Result<Event> begin_frame(const Frame& frame);
  Result<Event> begin_stream_frame(const Frame& frame);
  Event take_data(std::string_view& input);
  Event end_frame();

  Channel* find(StreamId id);
  bool is_ours(StreamId id) const { return id % 2 == next_id_ % 2; }
  void forget(StreamId id);
  std::size_t usual_window() const;
  std::size_t grow_window(Channel& channel);
  void mark_ready(StreamId id, Channel& channel);
  void put(const Frame& frame);
  void copy_loan(Channel& channel);
  /// The front of `data` that the window and the batch have room for, taken out of the window.
  std::string_view admit(Channel& channel, std::string_view data) const;
  void put_slice(StreamId id, Channel& channel);
  /// Returns how much of it there was room for.
  std::size_t put_data(StreamId id, Channel& channel, std::string_view data);

  const Limits& limits_;
  std::unordered_map<StreamId, Channel> channels_;
  StreamId next_id_;
  std::size_t our_streams_ = 0;
  std::size_t unacknowledged_ = 0;
  std::size_t batch_bytes_ = kBatchBytes;
  std::size_t link_capacity_ = 0;
  std::size_t extra_window_ = 0;

  std::string header_;  // the start of one that came in pieces
  /// The stream frame being read, with `length` as the data still to come.
  std::optional<Frame> frame_;

  std::string output_;
  std::vector<Loan> loans_;
  std::size_t lent_in_output_ = 0;
  std::optional<std::size_t> last_data_frame_;  // where it starts, if it ends the output
  std::list<StreamId> ready_;                   // streams with bytes waiting and window to send in
  std::size_t waiting_ = 0;
};

}  // namespace hivekad::net
