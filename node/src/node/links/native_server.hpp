#pragma once

#include <cstddef>
#include <unordered_map>
#include <unordered_set>

#include "dht/dht.hpp"
#include "net/host.hpp"
#include "net/rpc/memory_budget.hpp"
#include "node/setup.hpp"

namespace hivekad::node {

/// Answers the native requests that come on peers' streams.
class NativeServer {
 public:
  NativeServer(net::Loop& loop, net::Host& host, dht::Dht& dht, net::MemoryBudget& budget,
               const Setup& setup);

  /// As dht::Environment::push.
  bool push(const PeerId& to, const dht::Notification& notification);

 private:
  class Session;

  void send_keep_alives();

  net::Host& host_;
  dht::Dht& dht_;
  net::MemoryBudget& budget_;
  const std::size_t max_message_bytes_;
  const Duration request_timeout_;
  std::unordered_set<Session*> sessions_;
  /// For notifications. A peer has more than one such session only while an old one is dying.
  std::unordered_map<PeerId, Session*> latest_;
  net::Timer next_reassurance_;
};

}  // namespace hivekad::node
