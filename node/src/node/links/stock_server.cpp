#include "node/links/stock_server.hpp"

#include <bit>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "dht/wire/stock.hpp"
#include "dht/wire/stock_fit.hpp"

namespace hivekad::node {
namespace {

namespace stock = dht::stock;

/// The joiner gives us three seconds for the whole ping.
constexpr Duration kPingBackTimeout = std::chrono::milliseconds(2500);
constexpr std::size_t kMaxPingsBack = 1024;
/// Stock readers cannot page, so the latest entries are chosen from at most this much of a key.
constexpr std::size_t kMostReadForReply = 64 << 20;
/// The DHT bounds the time of one batch, and a store may hold any number of those. Its sender has
/// given up by then.
constexpr Duration kLongestStore = std::chrono::seconds(2);

}  // namespace

StockServer::StockServer(net::Loop& loop, net::Host& host, dht::Dht& dht, Logger log)
    : loop_(loop), host_(host), dht_(dht), log_(std::move(log)) {
  for (const auto& [name, method] :
       {std::pair(stock::kPing, &StockServer::ping), std::pair(stock::kStore, &StockServer::store),
        std::pair(stock::kFind, &StockServer::find)}) {
    net::add_unary_handler(host, std::string(name), std::bind_front(method, this)).value();
  }
}

void StockServer::ping(std::string_view payload, const net::UnaryReply& reply) {
  const auto request = stock::decode_ping(payload);
  if (!request) return reply.fail(request.error().message);
  if (!request->validate || !request->sender.node_id)
    return send_pong(reply, request->sender, false);
  if (pings_back_.size() == kMaxPingsBack) return reply.fail("too many peers are joining at once");

  const auto call = pings_back_.emplace(pings_back_.end());
  const auto done = [this, call, reply,
                     sender = request->sender](const Result<std::string_view>& answer) {
    const auto pong = answer ? stock::decode_ping_reply(*answer) : answer.error();
    const bool available = pong && pong->sender.node_id == sender.node_id;
    pings_back_.erase(call);
    send_pong(reply, available ? sender : dht::Sender(), available);
  };
  call->emplace(loop_, host_, reply.caller(), stock::kPing,
                stock::encode(stock::PingRequest{dht_.sender()}), kPingBackTimeout, done);
}

void StockServer::send_pong(const net::UnaryReply& reply, const dht::Sender& sender,
                            bool available) {
  const dht::Reply pong = dht_.serve(reply.caller(), {sender, dht::Ping{}});
  reply.send(stock::encode(
      stock::PingReply{pong.sender, std::get<dht::Pong>(pong.body).clock, available}));
}

void StockServer::store(std::string_view payload, const net::UnaryReply& reply) {
  auto request = stock::decode_store(payload);
  if (!request) return reply.fail(request.error().message);
  auto& items = request->items;
  stock::StoreReply result{dht_.sender()};
  const auto deadline = net::Clock::now() + kLongestStore;
  // Each run of items with one purpose is one batch, which keeps their order.
  for (std::size_t first = 0, end = 0; first < items.size() && net::Clock::now() < deadline;
       first = end) {
    dht::Put put{items[first].purpose};
    std::vector<std::size_t> owners;
    for (; end < items.size() && items[end].purpose == put.purpose; ++end) {
      result.accepted.push_back(!items[end].records.empty());
      owners.insert(owners.end(), items[end].records.size(), end);
      std::ranges::move(items[end].records, std::back_inserter(put.records));
    }
    const dht::Reply served = dht_.serve(reply.caller(), {request->sender, std::move(put)});
    const auto& answers = std::get<dht::PutReply>(served.body).answers;
    for (std::size_t i = 0; i < answers.size(); ++i) {
      if (answers[i].receipt.verdict != Verdict::stored) result.accepted[owners[i]] = false;
    }
  }
  result.accepted.resize(items.size(), false);
  reply.send(stock::encode(result));
}

void StockServer::find(std::string_view payload, const net::UnaryReply& reply) {
  const auto request = stock::decode_find(payload);
  if (!request) return reply.fail(request.error().message);
  dht::Find find{dht::Find::Want::records, dht::kBucketSize};
  for (const Id& key : request->keys) find.queries.push_back({key});
  dht::Reply served =
      dht_.serve(reply.caller(), {request->sender, std::move(find)}, kMostReadForReply);
  auto& found = std::get<dht::FindReply>(served.body);

  const std::uint64_t before = answers_cut_;
  answers_cut_ +=
      stock::fit_for_stock(found, net::kMaxUnaryPayloadBytes - dht::kRecordFramingBytes);
  // At each doubling, since a reader may poll hundreds of times a second.
  if (std::bit_width(answers_cut_) > std::bit_width(before)) {
    log_(LogLevel::warning,
         "a key holds more than a stock reader can take, so {} got only its latest entries "
         "(answers cut so far: {})",
         reply.caller().to_string(), answers_cut_);
  }
  reply.send(stock::encode_find_reply(served.sender, found));
}

}  // namespace hivekad::node
