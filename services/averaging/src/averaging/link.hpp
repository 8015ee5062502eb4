#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/time.hpp>

namespace hivekad::averaging {

using SharedBytes = std::shared_ptr<std::string>;

/// A message to send, in two pieces so that its data need not be copied.
struct Outgoing {
  std::string head;
  std::string_view data;
  /// Null if the data is in a tensor.
  SharedBytes owner;
  /// Whether a sender has nothing more for this reducer.
  bool is_last = false;
};

/// Our end of the stream between one sender and one reducer. It does no I/O: its host moves the
/// messages, and closes the stream once the link is over.
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// The longest message that receive() takes now. While this is 0, the host must not read.
  virtual std::size_t max_input_bytes() const = 0;
  virtual void receive(SharedBytes message, Instant now) = 0;
  /// The peer has said that it will send nothing more.
  virtual void end_input() = 0;

  /// The host takes one message at a time, and calls on_sent() before it takes the next.
  virtual std::optional<Outgoing> take_output() = 0;
  virtual void on_sent(Instant now) = 0;

  bool is_over() const { return failure_ || is_complete(); }
  /// Does nothing to a link that is over.
  void fail(std::string reason) {
    if (!is_over()) failure_ = std::move(reason);
  }
  const std::optional<std::string>& failure() const { return failure_; }

 private:
  virtual bool is_complete() const = 0;

  std::optional<std::string> failure_;
};

}  // namespace hivekad::averaging
