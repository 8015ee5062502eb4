#include "node/links/stock_exchange.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <hivekad/errors.hpp>

#include "dht/records/entry.hpp"
#include "dht/records/legacy.hpp"
#include "dht/wire/records.hpp"
#include "dht/wire/stock.hpp"
#include "routing/distance.hpp"

namespace hivekad::node {
namespace {

namespace stock = dht::stock;

/// As stock peers ask. A reply past 4 MiB is never sent, and its size cannot be known beforehand.
constexpr std::size_t kKeysInFind = 16;
constexpr std::size_t kMaxStoreBytes = net::kMaxUnaryPayloadBytes - 2 * dht::kRecordFramingBytes;

/// A stock peer sends a key's value whether it is wanted or not. The key next door has the same
/// neighbours and no value.
Id beside(const Id& key) {
  return dht::with_bit_flipped(key, dht::kBits<Id> - 1);
}

dht::Request for_stock(dht::Request request) {
  if (auto* put = std::get_if<dht::Put>(&request.body)) {
    for (Record& record : put->records) dht::legacy::hand_on(record, unix_now());
  }
  return request;
}

}  // namespace

StockExchange::StockExchange(net::Loop& loop, net::Host& host, const PeerId& peer,
                             dht::Request request, Duration find_timeout, Done done)
    : loop_(loop),
      host_(host),
      peer_(peer),
      request_(for_stock(std::move(request))),
      find_timeout_(find_timeout),
      done_(std::move(done)) {
  std::visit([this](const auto& body) { start(body); }, request_.body);
  // With nothing that it can be sent, the peer still has to show who it is.
  if (calls_.empty()) start(dht::Ping{});
}

void StockExchange::start(const dht::Ping& /*ping*/) {
  call(stock::kPing, stock::encode(stock::PingRequest{request_.sender}), kForever,
       [this](const Result<std::string_view>& payload) -> Result<> {
         const auto pong = payload ? stock::decode_ping_reply(*payload) : payload.error();
         if (!pong) return pong.error();
         reply_.sender = pong->sender;
         if (auto* body = std::get_if<dht::Pong>(&reply_.body)) body->clock = pong->clock;
         return {};
       });
}

void StockExchange::start(const dht::Find& find) {
  auto& answers = reply_.body.emplace<dht::FindReply>().answers;
  answers.resize(find.keys.size());
  std::vector<Id> keys;
  keys.reserve(find.keys.size());
  for (const auto& query : find.keys) {
    keys.push_back(find.want == dht::Find::Want::contacts ? beside(query.key) : query.key);
  }
  this->find(keys, true, [&answers, want = find.want](std::size_t position, auto answer) {
    if (want == dht::Find::Want::digest) answer.digest = dht::digest_of(answer.page.records);
    if (want != dht::Find::Want::records) answer.page = {};
    answers[position] = std::move(answer);
  });
}

void StockExchange::start(const dht::Put& put) {
  auto& answers = reply_.body.emplace<dht::PutReply>().answers;
  answers.resize(put.records.size());
  const std::span<const Record> records = put.records;
  for (std::size_t first = 0, end = 0; first < records.size(); first = end) {
    for (std::size_t bytes = 0; end < records.size(); ++end) {
      bytes += dht::size_of(records[end]);
      if (bytes > kMaxStoreBytes) break;
    }
    if (end > first) {
      store(records.subspan(first, end - first), first, put.purpose == dht::Put::Purpose::cache);
    } else {
      answers[end++].receipt = {Verdict::over_limit,
                                fmt::format("a record of {} bytes is over a stock peer's limit, {}",
                                            dht::size_of(records[first]), kMaxStoreBytes),
                                /*is_final=*/true};
    }
  }
  if (put.neighbours == 0) return;
  std::vector<Id> keys;
  keys.reserve(records.size());
  for (const Record& record : records) keys.push_back(beside(record.key));
  find(keys, true, [&answers](std::size_t position, dht::FindReply::Answer answer) {
    answers[position].nearest = std::move(answer.nearest);
  });
}

void StockExchange::store(std::span<const Record> records, std::size_t first, bool in_cache) {
  call(stock::kStore, stock::encode_store(request_.sender, records, in_cache), kForever,
       [this, records, first](const Result<std::string_view>& payload) -> Result<> {
         const auto stored = payload ? stock::decode_store_reply(*payload) : payload.error();
         if (!stored) return stored.error();
         if (stored->accepted.size() != records.size()) {
           return fail(ErrorCode::malformed, "its reply does not have a flag for each record");
         }
         reply_.sender = stored->sender;
         std::vector<std::size_t> refused;
         for (std::size_t i = 0; i < records.size(); ++i) {
           if (!stored->accepted[i]) refused.push_back(first + i);
         }
         explain_refusals(refused);
         return {};
       });
}

/// A stock peer only says no, even to a record that it has. What it holds tells why.
void StockExchange::explain_refusals(const std::vector<std::size_t>& indexes) {
  const auto& put = std::get<dht::Put>(request_.body);
  auto& answers = std::get<dht::PutReply>(reply_.body).answers;
  // A key is read once for all of its subkeys.
  std::map<Id, std::vector<std::size_t>> of_key;
  for (const std::size_t index : indexes) {
    answers[index].receipt = {Verdict::unexplained, "a stock peer refused it, and gave no reason"};
    if (put.purpose == dht::Put::Purpose::write) of_key[put.records[index].key].push_back(index);
  }
  std::vector<Id> keys;
  keys.reserve(of_key.size());
  for (const auto& [key, refused] : of_key) keys.push_back(key);
  find(keys, false, [&put, &answers, of_key, keys](std::size_t position, auto answer) {
    dht::Entry held;
    for (Record& theirs : answer.page.records) held.merge(std::move(theirs));
    for (const std::size_t index : of_key.at(keys[position])) {
      const bool has_it = held.contains(put.records[index]);
      const Verdict verdict = held.merge(put.records[index], Arrival::write);
      if (has_it || verdict != Verdict::stored) answers[index].receipt = {verdict};
    }
  });
}

void StockExchange::find(const std::vector<Id>& keys, bool is_needed, const Take& take) {
  for (std::size_t first = 0; first < keys.size(); first += kKeysInFind) {
    const auto chunk = std::span(keys).subspan(first, std::min(kKeysInFind, keys.size() - first));
    find_chunk({chunk.begin(), chunk.end()}, first, is_needed, take);
  }
}

void StockExchange::find_chunk(const std::vector<Id>& keys, std::size_t first, bool is_needed,
                               const Take& take) {
  const auto on_outcome = [this, keys, first, is_needed,
                           take](const Result<std::string_view>& payload) -> Result<> {
    if (!payload && payload.error().code == ErrorCode::timed_out && keys.size() > 1) {
      // Silence is how a reply that is too large shows. One key at a time may fit.
      for (std::size_t i = 0; i < keys.size(); ++i)
        find_chunk({keys[i]}, first + i, is_needed, take);
      return {};
    }
    auto found = payload ? stock::decode_find_reply(*payload, keys) : payload.error();
    if (!found) return is_needed ? found.error() : Result<>();
    reply_.sender = found->sender;
    auto& answers = std::get<dht::FindReply>(found->body).answers;
    for (std::size_t i = 0; i < keys.size(); ++i) take(first + i, std::move(answers[i]));
    return {};
  };
  call(stock::kFind, stock::encode(stock::FindRequest{request_.sender, keys}),
       is_needed && keys.size() == 1 ? kForever : find_timeout_, on_outcome);
}

void StockExchange::call(std::string_view handler, std::string_view payload, Duration timeout,
                         std::function<Result<>(const Result<std::string_view>&)> on_outcome) {
  ++unfinished_;
  calls_.emplace_back(
      loop_, host_, peer_, handler, payload, timeout,
      [this, on_outcome = std::move(on_outcome)](const Result<std::string_view>& outcome) {
        if (const auto taken = on_outcome(outcome); !taken) return finish(taken.error());
        if (--unfinished_ == 0) finish(std::move(reply_));
      });
}

void StockExchange::finish(Result<dht::Reply> outcome) {
  const Done done = std::move(done_);
  calls_.clear();
  done(std::move(outcome));
}

}  // namespace hivekad::node
