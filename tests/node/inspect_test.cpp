// What a node says of itself, and copying its records.

#include <algorithm>
#include <mutex>

#include <gmock/gmock.h>

#include "swarm.hpp"

namespace hivekad::test {
namespace {

using testing::HasSubstr;

std::vector<Record> all_records(const Node& node, ScanOptions options = {}) {
  std::vector<Record> records;
  for (;;) {
    const Scan page = node.scan(options).value();
    records.insert(records.end(), page.records.begin(), page.records.end());
    if (!page.next) return records;
    options.from = *page.next;
  }
}

/// 20 plain values, and 5 subkeys over a floor.
Node filled_node() {
  Node node = Node::start().value();
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(succeeds(node.store(i, i)));
  EXPECT_TRUE(succeeds(node.store("dictionary", "floor", {.ttl = 1h})));
  for (int i = 0; i < 5; ++i) {
    EXPECT_TRUE(succeeds(node.store("dictionary", i, {.ttl = 2h, .subkey = i})));
  }
  return node;
}

TEST(Inspect, PagesOfAnySizeGiveEachRecordOnce) {
  const Node node = filled_node();
  const auto whole = all_records(node);
  EXPECT_EQ(whole.size(), 26U);
  EXPECT_TRUE(std::ranges::is_sorted(whole, {}, &Record::key));
  for (std::size_t size = 0; size < 8; ++size) {
    EXPECT_EQ(all_records(node, {.page_records = size}), whole);
    EXPECT_EQ(all_records(node, {.page_bytes = size}), whole);
  }
  EXPECT_EQ(node.scan({.from = {Id::of("dictionary")}, .page_records = 1})->records.size(), 2U);
  EXPECT_TRUE(fails(node.scan({.from = {Id(), "\xc1"}}), ErrorCode::invalid_argument));
}

TEST(Inspect, RestoresRecordsAndFloorsInAnyOrder) {
  const auto records = all_records(filled_node());
  const Node holder = Node::start().value();
  Node client = client_of(holder);
  for (std::size_t left = records.size(); left > 0; --left) {
    EXPECT_TRUE(succeeds(client.restore({records[left - 1]}).at(0)));
  }
  EXPECT_EQ(all_records(holder), records);

  ASSERT_TRUE(succeeds(client.store(0, "later", {.ttl = 3h})));
  const auto results = client.restore(records);
  EXPECT_EQ(std::ranges::count_if(results, [](const StoreResult& one) { return !one; }), 1);
}

TEST(Inspect, CountsRequestsOnBothSides) {
  const Node holder = Node::start().value();
  Node client = client_of(holder);
  ASSERT_TRUE(succeeds(client.store("key", Bytes(std::string(50'000, 'x')), {.ttl = 1h})));
  ASSERT_FALSE(client.store("key", "earlier"));

  const Metrics served = holder.metrics();
  EXPECT_EQ(served.put.served.count(), 2U);
  EXPECT_EQ(served.verdicts[static_cast<std::size_t>(Verdict::stored)], 1U);
  EXPECT_EQ(served.verdicts[static_cast<std::size_t>(Verdict::superseded)], 1U);
  EXPECT_GT(served.bytes_received, 50'000U);
  const Metrics sent = client.metrics();
  EXPECT_EQ(sent.put.answered.count(), 2U);
  EXPECT_GT(sent.put.answered.total_seconds, served.put.served.total_seconds);
  EXPECT_GT(sent.bytes_sent, 50'000U);
  EXPECT_EQ(sent.peers_joined, 1U);

  const Peer peer = client.peers().at(0);
  EXPECT_TRUE(peer.connected);
  EXPECT_EQ(peer.software, "hivekad/" + std::string(version()));
  EXPECT_TRUE(peer.round_trip && peer.silent_for);
  EXPECT_TRUE(holder.status().holds_records);
  EXPECT_FALSE(client.status().holds_records);
}

TEST(Inspect, AFullStoreIsLoggedOnce) {
  std::mutex mutex;
  std::vector<std::string> lines;
  const auto log = [&](LogLevel /*level*/, std::string_view line) {
    const std::lock_guard lock(mutex);
    lines.emplace_back(line);
  };
  const Node holder = Node::start({.storage = {.max_bytes = 100}, .log = log}).value();
  Node client = client_of(holder);
  for (int i = 0; i < 50; ++i) EXPECT_FALSE(client.store(i, i));
  EXPECT_THAT(holder.status().storage_problem, HasSubstr("max_bytes is 100"));
  const std::lock_guard lock(mutex);
  EXPECT_THAT(lines, testing::ElementsAre(HasSubstr("the store refuses records")));
}

}  // namespace
}  // namespace hivekad::test
