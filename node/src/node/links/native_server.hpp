#pragma once

#include <cstddef>
#include <list>
#include <string_view>
#include <unordered_map>

#include "dht/dht.hpp"
#include "net/host.hpp"

namespace hivekad::node {

/// Answers the native requests that come on peers' streams.
class NativeServer {
 public:
  NativeServer(net::Host& host, dht::Dht& dht, std::size_t max_message_bytes);

  /// As dht::Environment::push.
  bool push(const PeerId& to, const dht::Notice& notice);

 private:
  using Session = std::list<net::Stream>::iterator;

  void accept(net::Stream stream);
  void answer(Session session, std::string_view message);
  void refuse_oversized(Session session, std::size_t size, std::string_view head);
  void send(Session session, dht::RequestId id, std::string_view reply);
  void forget(Session session);

  net::Host& host_;
  dht::Dht& dht_;
  std::size_t max_message_bytes_;
  std::list<net::Stream> streams_;
  /// A peer has more than one only while an old one is dying.
  std::unordered_map<PeerId, Session> latest_;
};

}  // namespace hivekad::node
