#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <span>
#include <string_view>
#include <vector>

#include "dht/messages.hpp"
#include "net/rpc/unary.hpp"

namespace hivekad::node {

/// One of the DHT's requests, carried out as the unary calls that a stock peer understands.
/// Destroying it cancels them, which is safe from inside `done`.
class StockExchange {
 public:
  using Done = std::function<void(Result<dht::Reply>)>;

  /// `done` is called once, and not before this returns. The DHT keeps the real deadline.
  /// `find_timeout` only limits a find that can be retried in smaller parts or done without.
  StockExchange(net::Loop& loop, net::Host& host, const PeerId& peer, dht::Request request,
                Duration find_timeout, Done done);

 private:
  /// Takes the answer to the key at that position of those asked for.
  using Take = std::function<void(std::size_t position, dht::FindReply::Answer)>;

  void start(const dht::Ping& ping);
  void start(const dht::Find& find);
  void start(const dht::Put& put);
  void store(std::span<const Record> records, std::size_t first, bool in_cache);
  void explain_refusals(const std::vector<std::size_t>& indexes);

  /// With `is_needed` false, keys that get no answer are passed over.
  void find(const std::vector<Id>& keys, bool is_needed, const Take& take);
  void find_chunk(const std::vector<Id>& keys, std::size_t first, bool is_needed, const Take& take);

  /// An error from `on_outcome` ends the exchange.
  void call(std::string_view handler, std::string_view payload, Duration timeout,
            std::function<Result<>(const Result<std::string_view>&)> on_outcome);
  void finish(Result<dht::Reply> outcome);

  net::Loop& loop_;
  net::Host& host_;
  const PeerId peer_;
  const dht::Request request_;
  const Duration find_timeout_;
  Done done_;
  dht::Reply reply_;
  std::list<net::UnaryCall> calls_;
  std::size_t unfinished_ = 0;
};

}  // namespace hivekad::node
