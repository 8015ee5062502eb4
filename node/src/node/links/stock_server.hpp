#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string_view>

#include "dht/dht.hpp"
#include "net/calls/unary.hpp"
#include "node/memory_budget.hpp"

namespace hivekad::node {

/// Answers hivemind's three DHT calls.
class StockServer {
 public:
  StockServer(net::Loop& loop, net::Host& host, dht::Dht& dht, MemoryBudget& budget, Logger log);

  /// How many answers have left records out, to be readable for a stock peer.
  std::uint64_t answers_cut() const { return answers_cut_; }

 private:
  struct Storing;

  void ping(std::string_view payload, const net::UnaryReply& reply);
  void store(std::string_view payload, const net::UnaryReply& reply);
  void store_next_run(const std::shared_ptr<Storing>& storing);
  void find(std::string_view payload, const net::UnaryReply& reply);
  /// `is_admitted` says that the budget has made room for the reply.
  void answer_find(std::string_view payload, const net::UnaryReply& reply, bool is_admitted);
  void send_pong(const net::UnaryReply& reply, const dht::Sender& sender, bool available);

  net::Loop& loop_;
  net::Host& host_;
  dht::Dht& dht_;
  MemoryBudget& budget_;
  Logger log_;
  std::list<std::optional<net::UnaryCall>> pings_back_;
  std::uint64_t answers_cut_ = 0;
};

}  // namespace hivekad::node
