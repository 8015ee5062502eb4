#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string_view>

#include "dht/dht.hpp"
#include "net/rpc/memory_budget.hpp"
#include "net/rpc/router.hpp"

namespace hivekad::node {

/// Answers hivemind's three DHT calls.
class StockServer {
 public:
  StockServer(net::Loop& loop, net::Host& host, net::Router& router, dht::Dht& dht,
              net::MemoryBudget& budget, Logger log);

  /// How many answers have left records out, to be readable for a stock peer.
  std::uint64_t answers_cut() const { return answers_cut_; }

 private:
  struct Storing;

  void ping(const net::IncomingCall& call);
  void store(const net::IncomingCall& call);
  void store_next_run(const std::shared_ptr<Storing>& storing);
  void find(const net::IncomingCall& call);
  /// `is_admitted` says that the budget has made room for the reply.
  void answer_find(const net::IncomingCall& call, bool is_admitted);
  void send_pong(const net::IncomingCall& call, const dht::Sender& sender, bool available);

  net::Loop& loop_;
  net::Host& host_;
  dht::Dht& dht_;
  net::MemoryBudget& budget_;
  Logger log_;
  std::list<std::optional<net::UnaryCall>> pings_back_;
  std::uint64_t answers_cut_ = 0;
};

}  // namespace hivekad::node
