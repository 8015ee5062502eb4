#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "net/byte_queue.hpp"
#include "net/host/context.hpp"
#include "net/stream.hpp"
#include "net/wire/message_reader.hpp"
#include "net/wire/multistream.hpp"
#include "net/wire/yamux_frame.hpp"

namespace hivekad::net {

class Connection;

/// Refuses a `total` over Limits::max_queued_bytes.
Result<> check_queue(std::size_t total, std::size_t limit);

/// A stream's state. Its owner's Stream handle shares it with its connection or dial, since either
/// may be destroyed first. A caller must hold a reference for the length of each call.
class StreamState : public std::enable_shared_from_this<StreamState> {
 public:
  /// With a protocol it is a stream that we open, and without one a stream that the peer opened.
  StreamState(const Context& context, const PeerId& peer,
              std::optional<std::string_view> protocol = {});

  // For the connection and the dial.
  void start(Connection& connection, StreamId id);
  void receive(std::string_view data);
  void receive_end();
  /// Resets the stream, and tells its owner now or at the end of the turn.
  void fail(const Error& error);
  void fail_later(const Error& error);
  /// The connection has ended. The owner is told by the next catch_up().
  void cut_off(Disconnect how, const Error& why);
  /// Tells the owner whatever is due, now or at the end of the turn.
  void catch_up();
  void wake() { catch_up_.schedule(); }
  bool dead() const { return error_.has_value(); }
  bool idle() const { return idle_; }

 private:
  friend class Stream;

  void listen(StreamEvents events);
  Result<> write(std::string_view head, std::string_view body);
  bool lend(std::string_view data);
  std::size_t queued_bytes() const;
  void close();
  void reset();
  void abandon();

  void negotiate(std::string_view& data);
  void read_verdict(std::string_view& data);
  void read_proposals(std::string_view& data);
  void allow_writes();
  void deliver(std::string_view& data);
  bool deliver_message(std::string_view& data);
  void count_unread();
  void finish_if_done();
  void die(const Error& error);
  void detach();
  bool listening() const { return events_ && !paused_ && !dead(); }
  template <class Event, class... Args>
  void tell(Event StreamEvents::* event, const Args&... args);

  Loop& loop_;
  const std::size_t max_queued_bytes_;
  const PeerId peer_;
  const bool is_incoming_;
  Multiaddr remote_address_;
  Link link_ = Link::network;
  Connection* connection_ = nullptr;
  StreamId id_ = 0;

  // One of these is set until the protocol is agreed.
  std::optional<Proposal> proposal_;
  std::optional<Selection> selection_;

  std::optional<std::string> held_;  // set while writes must wait for the dial or the agreement
  bool backlogged_ = false;          // on_drained is owed
  bool closed_ = false;
  bool abandoned_ = false;

  ByteQueue inbox_;
  MessageReader messages_;
  std::size_t unread_ = 0;  // as the connection has counted it
  enum class Input { open, ending, ended } input_ = Input::open;
  bool paused_ = false;
  bool idle_ = false;

  std::optional<Error> error_;
  std::optional<Disconnect> disconnect_;
  bool silenced_ = false;                       // no more events
  std::shared_ptr<const StreamEvents> events_;  // shared with the event that is running
  Deferred catch_up_;
};

}  // namespace hivekad::net
