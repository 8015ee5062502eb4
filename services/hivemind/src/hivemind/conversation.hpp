#pragma once

#include <functional>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/control_server.hpp>
#include <hivekad/endpoint.hpp>

#include "hivemind/client_socket.hpp"
#include "hivemind/handlers.hpp"

namespace hivekad::hivemind {

class Conversation;

/// What all of a server's conversations share. On the loop only.
struct Server {
  explicit Server(Node& host);

  /// Makes a conversation of the kind T, which lasts until it closes.
  template <class T, class... Args>
  T& add(std::unique_ptr<ClientSocket> socket, Args&&... arguments) {
    auto added = std::make_shared<T>(*this, std::move(socket), std::forward<Args>(arguments)...);
    conversations.insert(added);
    return *added;
  }

  Node node;
  Endpoint endpoint;
  Handlers handlers{*this};
  std::set<std::shared_ptr<Conversation>> conversations;
  ControlSessions sessions;
  /// A stop is requested, on the loop, before the server is destroyed.
  std::stop_source closing;
};

/// What is going on over one connection to a client: plain requests, a session or a stream.
class Conversation : public std::enable_shared_from_this<Conversation> {
 public:
  Conversation(Server& server, std::unique_ptr<ClientSocket> socket)
      : server_(server), socket_(std::move(socket)) {}
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  virtual ~Conversation() = default;

  virtual void close() { release_socket(); }

 protected:
  /// Makes a callback that keeps this conversation alive while it runs, and does nothing once the
  /// conversation is over.
  auto while_open(auto work) {
    return [weak = weak_from_this(), work = std::move(work)]<class... Args>(Args&&... arguments) {
      const auto self = weak.lock();
      if (self && self->socket_) work(std::forward<Args>(arguments)...);
    };
  }

  /// Ends this conversation, so that another can go on with its socket.
  std::unique_ptr<ClientSocket> release_socket();

  Server& server_;
  /// Null once the conversation is over.
  std::unique_ptr<ClientSocket> socket_;
  /// A stop is requested when the conversation is over.
  std::stop_source over_;
};

/// The Go daemon's error for a call or a stream to its own peer id.
Error dial_to_self();
/// Gives a failure to reach a peer in the Go daemon's words, where it has some.
Error in_daemons_words(Error error);
/// Returns the binary form of one of the node's multiaddrs, without its peer id.
std::string binary_address(std::string_view text);

}  // namespace hivekad::hivemind
