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

StockServer::StockServer(net::Loop& loop, net::Host& host, net::Router& router, dht::Dht& dht,
                         net::MemoryBudget& budget, Logger log)
    : loop_(loop), host_(host), dht_(dht), budget_(budget), log_(std::move(log)) {
  for (const auto& [name, method] :
       {std::pair(stock::kPing, &StockServer::ping), std::pair(stock::kStore, &StockServer::store),
        std::pair(stock::kFind, &StockServer::find)}) {
    router.add(std::string(name), net::CallKind::unary, std::bind_front(method, this)).value();
  }
}

void StockServer::ping(const net::IncomingCall& call) {
  const auto request = stock::decode_ping(call.request);
  if (!request) return call.answer(request.error());
  if (!request->validate || !request->sender.node_id)
    return send_pong(call, request->sender, false);
  if (pings_back_.size() == kMaxPingsBack)
    return call.answer(Error{ErrorCode::refused, "too many peers are joining at once"});

  const auto ping = pings_back_.emplace(pings_back_.end());
  const auto done = [this, ping, call,
                     sender = request->sender](const Result<std::string_view>& answer) {
    const auto pong = answer ? stock::decode_ping_reply(*answer) : answer.error();
    const bool available = pong && pong->sender.node_id == sender.node_id;
    pings_back_.erase(ping);
    send_pong(call, available ? sender : dht::Sender(), available);
  };
  ping->emplace(loop_, host_, call.caller, stock::kPing,
                stock::encode(stock::PingRequest{dht_.sender()}), kPingBackTimeout, done);
}

void StockServer::send_pong(const net::IncomingCall& call, const dht::Sender& sender,
                            bool available) {
  dht_.serve(call.caller, {sender, dht::Ping{}}, [&](const Result<dht::Reply>& pong) {
    call.answer(stock::encode(
        stock::PingReply{pong->sender, std::get<dht::Pong>(pong->body).clock, available}));
  });
}

struct StockServer::Storing {
  stock::StoreRequest request;
  net::IncomingCall call;
  net::Clock::time_point deadline;
  std::vector<bool> accepted;
};

void StockServer::store(const net::IncomingCall& call) {
  auto request = stock::decode_store(call.request);
  if (!request) return call.answer(request.error());
  // A stock writer cannot be slowed, and would have given up before its turn came.
  const bool is_shed = call.request.size() > net::MemoryBudget::kSmallBytes && budget_.is_spent();
  const auto deadline = is_shed ? net::Clock::time_point() : net::Clock::now() + kLongestStore;
  store_next_run(std::make_shared<Storing>(
      Storing{std::move(*request), {call.caller, {}, call.stop, call.answer}, deadline}));
}

/// Each run of items with one purpose is one batch, which keeps their order.
void StockServer::store_next_run(const std::shared_ptr<Storing>& storing) {
  auto& [request, call, deadline, accepted] = *storing;
  auto& items = request.items;
  if (accepted.size() == items.size() || net::Clock::now() >= deadline) {
    accepted.resize(items.size(), false);
    return call.answer(stock::encode(stock::StoreReply{dht_.sender(), accepted}));
  }
  dht::Put put{items[accepted.size()].purpose};
  std::vector<std::size_t> owners;
  for (std::size_t i = accepted.size(); i < items.size() && items[i].purpose == put.purpose; ++i) {
    accepted.push_back(!items[i].records.empty());
    owners.insert(owners.end(), items[i].records.size(), i);
    std::ranges::move(items[i].records, std::back_inserter(put.records));
  }
  const auto on_served = [this, storing, owners](const Result<dht::Reply>& served) {
    const auto& answers = std::get<dht::PutReply>(served->body).answers;
    for (std::size_t i = 0; i < answers.size(); ++i) {
      if (answers[i].receipt.verdict != Verdict::stored) storing->accepted[owners[i]] = false;
    }
    if (storing->accepted.size() == storing->request.items.size()) return store_next_run(storing);
    // A request can have a hundred thousand runs, which is too deep for the stack.
    loop_.post([this, storing] {
      if (!storing->call.stop.stop_requested()) store_next_run(storing);
    });
  };
  dht_.serve(call.caller, {request.sender, std::move(put)}, on_served);
}

void StockServer::find(const net::IncomingCall& call) {
  answer_find(call, false);
}

void StockServer::answer_find(const net::IncomingCall& call, bool is_admitted) {
  const auto request = stock::decode_find(call.request);
  if (!request) return call.answer(request.error());
  dht::Find find{dht::Find::Want::records, dht::kBucketSize};
  for (const Id& key : request->keys) find.keys.push_back({key});
  Result<dht::Reply> served = dht::Reply();
  dht_.serve(
      call.caller, {request->sender, std::move(find)},
      [&](Result<dht::Reply> outcome) { served = std::move(outcome); }, kMostReadForReply);
  if (!served) return call.answer(served.error());
  auto& found = std::get<dht::FindReply>(served->body);
  const std::size_t cut =
      stock::fit_for_stock(found, net::kMaxUnaryPayloadBytes - dht::kRecordFramingBytes);
  std::string message = stock::encode_find_reply(served->sender, found);
  if (!is_admitted && !budget_.has_room(message.size())) {
    return budget_.when_room(message.size(), [this, call] {
      if (!call.stop.stop_requested()) answer_find(call, true);
    });
  }

  const std::uint64_t before = answers_cut_;
  answers_cut_ += cut;
  // At each doubling, since a reader may poll hundreds of times a second.
  if (std::bit_width(answers_cut_) > std::bit_width(before)) {
    log_(LogLevel::warning,
         "a key holds more than a stock reader can take, so {} got only its latest entries "
         "(answers cut so far: {})",
         call.caller.to_string(), answers_cut_);
  }
  call.answer(std::move(message));
}

}  // namespace hivekad::node
