// hivemind's dialect. tests/interop checks it against the real thing; these are its edges.

#include "dht/wire/stock.hpp"

#include <cmath>

#include <gtest/gtest.h>

#include <hivekad/value.hpp>

#include "dht/wire/stock_fit.hpp"
#include "sim/simulator.hpp"
#include "support/results.hpp"

namespace hivekad::dht::stock {
namespace {

using test::fails;

const Id kStockKey = Id::of("key");
const Sender kSender{Id::of("node")};

Record item_of_size(const Value& subkey, std::size_t size, UnixTime expiration) {
  return {kStockKey, subkey.to_msgpack(), std::string(size, 'x'), expiration};
}

FindReply reply_of(const std::vector<std::vector<Record>>& pages) {
  FindReply reply;
  for (const auto& records : pages) reply.answers.push_back({.page = {records}});
  return reply;
}

TEST(StockDialect, AStoreKeepsItsEmptyValuesAndItsFlags) {
  const std::vector records{item_of_size(nullptr, 0, 5), item_of_size(1, 3, 6.5)};
  const auto request = decode_store(encode_store(kSender, records, true)).value();
  EXPECT_EQ(request.sender.node_id, kSender.node_id);
  ASSERT_EQ(request.items.size(), 2);
  EXPECT_EQ(request.items[0].records, std::vector{records[0]});
  EXPECT_EQ(request.items[1].purpose, Put::Purpose::cache);
  EXPECT_EQ(decode_store_reply(encode(StoreReply{{}, {false, true}}))->accepted,
            (std::vector{false, true}));
}

TEST(StockDialect, AFindHasAResultForEachKeyEvenIfThatIsEmpty) {
  FindReply found = reply_of(
      {{}, {item_of_size(nullptr, 2, 5)}, {item_of_size(1, 1, 5), item_of_size("a", 1, 7)}});
  found.answers[1].nearest = {{kStockKey, sim::peer_numbered(1)}};
  const std::string payload = encode_find_reply({}, found);

  const Reply reply = decode_find_reply(payload, std::vector(3, kStockKey)).value();
  EXPECT_FALSE(reply.sender.node_id);
  for (std::size_t i = 0; i < 3; ++i) {
    const auto& answer = std::get<FindReply>(reply.body).answers.at(i);
    EXPECT_EQ(answer.page.records, found.answers[i].page.records);
    EXPECT_TRUE(answer.nearest == found.answers[i].nearest);
  }
  EXPECT_TRUE(fails(decode_find_reply(payload, std::vector(2, kStockKey)), ErrorCode::malformed));
}

TEST(StockDialect, RefusesWhatIsMalformed) {
  const std::string store = encode_store({}, std::vector{item_of_size(1, 1, 5)}, false);
  for (std::size_t size = 1; size < store.size(); ++size) {
    EXPECT_TRUE(fails(decode_store(store.substr(0, size)), ErrorCode::malformed)) << size;
  }
  EXPECT_TRUE(fails(decode_find("\x12\x03key"), ErrorCode::malformed, "20 bytes"));
  EXPECT_TRUE(fails(decode_find(encode(FindRequest{{}, std::vector(2049, kStockKey)})),
                    ErrorCode::malformed, "2049 keys are over the limit of 2048"));
  EXPECT_TRUE(decode_ping("\x10\x01")) << "a field of another type is skipped";
}

TEST(FitForStock, KeepsTheSmallKeysAndTheLatestEntriesOfALargeOne) {
  FindReply reply = reply_of({{item_of_size(nullptr, 1, 1), item_of_size(1, 400, 5),
                               item_of_size(2, 400, 9), item_of_size(3, 400, 7)},
                              {item_of_size(nullptr, 5000, 5)},
                              {item_of_size(nullptr, 100, 5)}});
  EXPECT_EQ(fit_for_stock(reply, 1400), 2);
  EXPECT_EQ(reply.answers[0].page.records,
            (std::vector{item_of_size(2, 400, 9), item_of_size(3, 400, 7)}));
  EXPECT_TRUE(reply.answers[1].page.records.empty());
  EXPECT_EQ(reply.answers[2].page.records.size(), 1);
  EXPECT_LE(encode_find_reply({}, reply).size(), 1400);
}

TEST(FitForStock, PartsOnlyTheTiesThatPythonCannotOrderAndNeverMovesASignedOne) {
  const Value owned = Bytes("[owner:key]");
  FindReply reply = reply_of({{item_of_size(1, 1, 5), item_of_size(2.5, 1, 5)},
                              {item_of_size("a", 1, 5), item_of_size(owned, 1, 5)}});
  EXPECT_EQ(fit_for_stock(reply, 10'000), 0);
  EXPECT_EQ(reply.answers[0].page.records,
            (std::vector{item_of_size(1, 1, 5), item_of_size(2.5, 1, 5)}));
  EXPECT_EQ(reply.answers[1].page.records,
            (std::vector{item_of_size(owned, 1, 5), item_of_size("a", 1, std::nextafter(5.0, 0))}));
}

}  // namespace
}  // namespace hivekad::dht::stock
