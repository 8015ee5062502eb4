#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include <poll.h>

#include <hivekad/files.hpp>

#include "averaging/round.hpp"

namespace hivekad::averaging {

/// Carries a link's messages on a socket, as the items of hivemind's streaming call: a marker, a
/// length and the bytes. It never blocks. Data is received in place, and sent from where it is.
class ItemSocket {
 public:
  /// `received` has already been read from the socket. Once the link is complete, the peer has
  /// `grace` to close the stream first.
  ItemSocket(Round& round, Link& link, Descriptor socket, std::string received, Duration grace);

  /// When to close it. That is never while the link goes on.
  Instant closing_time() const { return closing_time_; }
  /// Takes the link's next message if there is room, and says what to wait for.
  pollfd prepare();
  /// Reads and writes as far as `events` allow.
  void transfer(short events, Instant now);

 private:
  void receive(bool may_read, Instant now);
  void begin_item();
  void end_item(Instant now);
  /// Returns whether there may be more to read at once.
  bool read();
  void write(Instant now);
  void on_error(int cause);

  Round& round_;
  Link& link_;
  Descriptor socket_;
  const Duration grace_;
  Instant closing_time_ = Instant::max();

  /// Bytes that belong to no item yet.
  std::string unread_;
  SharedBytes item_;
  std::size_t item_filled_ = 0;
  bool is_error_item_ = false;

  std::optional<Outgoing> output_;
  std::size_t output_written_ = 0;
};

}  // namespace hivekad::averaging
