#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <unordered_map>

#include "net/first_message.hpp"
#include "net/rpc/session.hpp"

namespace hivekad::net {

/// Like SessionClient, for requests that are large or have large replies. Each gets a stream of its
/// own, so small requests pass it, and it can be cancelled halfway. On the loop only.
class BulkClient {
 public:
  using RequestId = SessionClient::RequestId;

  BulkClient(Loop& loop, Host& host, SessionClient::Protocol protocol)
      : loop_(loop), host_(host), protocol_(std::move(protocol)) {}

  /// Requests start in order, as earlier ones make room.
  void send(const PeerId& peer, RequestId id, std::string request, std::size_t reply_bytes);
  /// Ends a request that was answered or is no longer wanted.
  void finish(const PeerId& peer, RequestId id);
  /// Ends all of the peer's requests, and reports nothing.
  void drop(const PeerId& peer) { requests_.erase(peer); }

 private:
  struct Request {
    std::string message;
    /// What it counts for while it is under way.
    std::size_t weight = 0;
    Stream stream;
    bool may_repeat = false;
  };

  Request* find(const PeerId& peer, RequestId id);
  void start_more(const PeerId& peer);
  void start(const PeerId& peer, RequestId id, Request& request);
  void fail(const PeerId& peer, RequestId id, const Error& error);

  Loop& loop_;
  Host& host_;
  const SessionClient::Protocol protocol_;
  std::unordered_map<PeerId, std::map<RequestId, Request>> requests_;
  Lifetime lifetime_;
};

}  // namespace hivekad::net
