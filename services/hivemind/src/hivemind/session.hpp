#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "hivemind/conversation.hpp"
#include "hivemind/messages.hpp"

namespace hivekad::hivemind {

/// A persistent connection, which carries a client's unary calls and the calls of its handlers.
class Session final : public Conversation {
 public:
  using Conversation::Conversation;

  void start();
  /// Fails the calls in both directions, and removes the client's unary handlers.
  void close() override;

  /// Passes a peer's call to the client. Returns false if the client is too far behind to take it.
  bool pass_call(std::string_view name, const Caller& caller, std::string_view request,
                 const Responder<std::string>& respond);

 private:
  struct OutgoingCall {
    std::stop_source stop;
    std::size_t bytes = 0;
  };

  struct IncomingCall {
    Responder<std::string> respond;
    std::optional<std::stop_callback<std::function<void()>>> on_abandoned;
  };

  void read_messages();
  void handle(const std::string& id, const SessionMessage& message);
  void refuse(const std::string& id, const Error& why);
  void acknowledge(const std::string& id, const Result<>& outcome);
  Result<> check_call(const std::string& id, const SessionMessage& call) const;
  void place_call(const std::string& id, const SessionMessage& call);
  void on_outcome(const std::string& id, Result<std::string> outcome);
  bool end_outgoing(const std::string& id);
  bool answer_incoming(const std::string& id, Result<std::string> reply);

  /// By the ids that the client chose.
  std::map<std::string, OutgoingCall> outgoing_;
  std::size_t outgoing_bytes_ = 0;
  /// By ids of our own, so that no peer can take the place of another's call.
  std::map<std::string, IncomingCall> incoming_;
  std::uint64_t incoming_count_ = 0;
};

}  // namespace hivekad::hivemind
