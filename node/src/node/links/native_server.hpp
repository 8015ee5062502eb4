#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "dht/dht.hpp"
#include "net/host.hpp"
#include "node/memory_budget.hpp"
#include "node/setup.hpp"

namespace hivekad::node {

/// Answers the native requests that come on peers' streams.
class NativeServer {
 public:
  NativeServer(net::Loop& loop, net::Host& host, dht::Dht& dht, MemoryBudget& budget,
               const Setup& setup);

  /// As dht::Environment::push.
  bool push(const PeerId& to, const dht::Notice& notice);

 private:
  /// A find that waits for memory. Its reply is made again then, since that is what takes it.
  struct Parked {
    std::string request;
    std::size_t reply_bytes;
  };

  struct Session : std::enable_shared_from_this<Session> {
    net::Stream stream;
    /// Of its puts that wait for the disk.
    std::size_t unwritten_bytes = 0;
    std::vector<Parked> parked;
    /// Whether the first of those is in the budget's line.
    bool is_in_line = false;
    bool is_paused = false;

    bool is_waiting() const { return unwritten_bytes > 0 || !parked.empty(); }
  };

  void accept(net::Stream stream);
  /// `is_admitted` says that the budget has made room for the reply.
  void answer(Session& session, std::string_view message, bool is_admitted);
  void answer_put(Session& session, dht::RequestId id, dht::Request request, std::size_t bytes);
  void join_line(Session& session);
  void refuse_oversized(Session& session, std::size_t size, std::string_view head);
  std::string encode(const Session& session, dht::RequestId id, const Result<dht::Reply>& reply);
  void send(Session& session, dht::RequestId id, std::string_view reply);
  std::size_t most_queued_bytes() const;
  /// Stops or starts listening to the peer, by what it has made us hold.
  void pace(Session& session);
  void reassure_waiting_peers();
  void forget(Session& session);

  net::Host& host_;
  dht::Dht& dht_;
  MemoryBudget& budget_;
  const std::size_t max_message_bytes_;
  const Duration request_timeout_;
  std::unordered_set<std::shared_ptr<Session>> sessions_;
  /// A peer has more than one only while an old one is dying.
  std::unordered_map<PeerId, Session*> latest_;
  net::Timer next_reassurance_;
};

}  // namespace hivekad::node
