#include "hivemind/conversation.hpp"

#include <hivekad/address.hpp>

#include "hivemind/messages.hpp"

namespace hivekad::hivemind {

Server::Server(Node& host)
    : node(host.share()), endpoint(host, {.max_message_bytes = kMaxMessageBytes}) {}

std::unique_ptr<ClientSocket> Conversation::release_socket() {
  const auto self = shared_from_this();
  auto socket = std::move(socket_);
  server_.conversations.erase(self);
  over_.request_stop();
  return socket;
}

Error dial_to_self() {
  return {ErrorCode::invalid_argument, "failed to dial: dial to self attempted"};
}

Error in_daemons_words(Error error) {
  if (error.code == ErrorCode::unreachable &&
      error.message.ends_with("no address is known for it")) {
    error.message = "routing: not found";
  }
  return error;
}

std::string binary_address(std::string_view text) {
  const auto address = Address::parse(text);
  return address ? address->location_bytes : std::string();
}

}  // namespace hivekad::hivemind
