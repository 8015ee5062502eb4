#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "hivemind/conversation.hpp"

namespace hivekad::hivemind {

/// Returns the message that tells a client about its stream.
std::string describe(const Stream& stream, std::string_view name);

/// Carries a stream's bytes between a peer and a client, each way only as fast as the receiver
/// takes them. There is no half-close: when one side ends, the other gets what it had sent, and
/// then ends.
class Relay final : public Conversation {
 public:
  Relay(Server& server, std::unique_ptr<ClientSocket> socket, Stream stream)
      : Conversation(server, std::move(socket)), stream_(std::move(stream)) {}

  void start();

 private:
  void carry_to_peer();
  void carry_to_client();
  void linger();

  Stream stream_;
  bool has_peer_ended_ = false;
};

}  // namespace hivekad::hivemind
