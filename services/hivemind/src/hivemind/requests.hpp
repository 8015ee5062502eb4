#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hivemind/conversation.hpp"
#include "hivemind/messages.hpp"

namespace hivekad::hivemind {

/// Answers the requests of a new connection, one at a time, until one of them turns it into a
/// stream or a session.
class Requests final : public Conversation {
 public:
  using Conversation::Conversation;

  void read_next();

 private:
  /// A stream that is being opened, under the first of its names that the peer has a handler for.
  struct Opening {
    PeerId peer;
    std::vector<std::string> names;
    std::size_t tried = 0;
    Instant deadline;
  };

  void answer(const Request& request);
  void reply(std::string_view message);
  void reply(const Result<>& outcome);
  std::string identity() const;
  std::string list_of_peers() const;
  void connect(const Request& request);
  void open_stream(const Opening& opening);
  void on_opened(Opening opening, Result<Stream> stream);
  Result<> change_handlers(const Request& request);
};

}  // namespace hivekad::hivemind
