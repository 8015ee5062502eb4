// Reads of one subkey, and of a page of subkeys.

#include <string>

#include <gtest/gtest.h>

#include <hivekad/value.hpp>

#include "sim/checks.hpp"

namespace hivekad::sim {
namespace {

class Subkeys : public testing::Test {
 protected:
  void SetUp() override {
    swarm.grow(12);
    swarm.run_for(30s);
    pick_key();
  }

  void pick_key() {
    key = swarm.random_id();
    holders = swarm.nearest(key, kReplicas);
    reader = swarm.nearest(key, swarm.size()).back();
  }

  static std::string field(const Value& subkey) { return subkey.to_msgpack(); }

  Record item(const Value& subkey, double seconds, std::string value = "v") const {
    return {key, field(subkey), std::move(value), swarm.unix_now() + seconds};
  }

  Record removal(const Value& subkey, double seconds) const {
    Record record = item(subkey, seconds, std::string(dht::kNone));
    record.cutoff = Cutoff{};
    return record;
  }

  /// Behind the DHT's back, so that the other holders do not hear of it.
  void give(Node& holder, const Record& record) const {
    holder.store().put({&record, 1}, swarm.unix_now(), {Arrival::repair});
  }

  void give_all(const Record& record) const {
    for (Node* holder : holders) give(*holder, record);
  }

  dht::ReadOutcome read(const dht::Slice& wanted, dht::ReadPlan plan = dht::kLatest) {
    plan.wanted = wanted;
    return swarm.read(*reader, key, plan);
  }

  std::vector<Record> read_in_pages(std::size_t limit) {
    std::vector<Record> all;
    for (dht::Slice slice{.limit = limit};;) {
      const dht::ReadOutcome page = read(slice);
      EXPECT_TRUE(!page.error || (all.empty() && page.error->code == ErrorCode::not_found));
      all.insert(all.end(), page.records.begin(), page.records.end());
      EXPECT_LE(page.records.size(), limit);
      if (page.end.empty()) return all;
      EXPECT_EQ(page.records.size(), limit);
      slice.start = page.end;
    }
  }

  /// Gives each holder other versions, removals and floors. Returns what a reader should see.
  std::vector<Record> make_holders_differ(std::size_t subkeys, std::size_t value_bytes) {
    dht::Entry all;
    const double removed = static_cast<double>(swarm.below(11)) / 10;
    for (Node* holder : holders) {
      holder->setup.ignores_slices = swarm.chance(0.25);
      for (std::uint64_t count = swarm.below(2 * subkeys); count > 0; --count) {
        const Value subkey = swarm.below(2 * subkeys) == 0 ? Value() : Value(swarm.below(subkeys));
        const auto seconds = static_cast<double>(3600 + swarm.below(subkey.is_none() ? 600 : 1000));
        const std::string value(1 + swarm.below(value_bytes), 'v');
        const Record record =
            swarm.chance(removed) ? removal(subkey, seconds) : item(subkey, seconds, value);
        give(*holder, record);
        all.merge(record);
      }
    }
    std::vector<Record> visible = std::move(all).records();
    dht::keep_visible(visible, swarm.unix_now());
    return visible;
  }

  Simulator swarm{1, {.jitter = 20ms}};
  Id key;
  std::vector<Node*> holders;
  Node* reader = nullptr;
};

TEST_F(Subkeys, PagesAddUpToTheMergeOfAllReplicas) {
  for (int round = 0; round < 120; ++round) {
    SCOPED_TRACE(round);
    pick_key();
    // Large values make holders answer with digests, and cut their pages by size.
    const auto expected =
        make_holders_differ(round % 3 == 0 ? 3 : 40, round % 8 == 1 ? 200'000 : 8);
    ASSERT_TRUE(read_in_pages(1 + swarm.below(20)) == expected);
  }
}

TEST_F(Subkeys, OneSubkeyIsThatOfTheMergeOfAllReplicas) {
  constexpr int kSubkeys = 24;
  for (int round = 0; round < 24; ++round) {
    pick_key();
    const dht::Entry expected(make_holders_differ(kSubkeys, round % 8 == 1 ? 200'000 : 8));
    for (int subkey = 0; subkey < kSubkeys; ++subkey) {
      SCOPED_TRACE(testing::Message() << round << ", " << subkey);
      const dht::ReadOutcome found = read({field(subkey)});
      if (const Record* record = expected.find(field(subkey))) {
        ASSERT_TRUE(found.records == std::vector{*record});
      } else {
        ASSERT_EQ(found.error.value().code, ErrorCode::not_found);
      }
    }
  }
}

TEST_F(Subkeys, OneHoldersFloorHidesTheOthersSubkeysOnALaterPage) {
  for (int subkey = 0; subkey < 10; ++subkey) give_all(item(subkey, subkey == 7 ? 900 : 300));
  const Record survivor = item(7, 900);
  give(*holders[3], item({}, 600));
  EXPECT_EQ(read({.start = field(4), .limit = 2}).records, std::vector{survivor});
}

TEST_F(Subkeys, OnlyTheSliceTravels) {
  for (int subkey = 0; subkey < 2000; ++subkey) give_all(item(subkey, 3600, std::string(100, 'v')));
  reader->setup.bytes_per_second = 1e9;
  EXPECT_EQ(read({field(1500)}).records.size(), 1);
  EXPECT_EQ(read({.start = field(1500), .limit = 10}).records.size(), 10);
  EXPECT_LT(reader->link.bytes_received, 20'000);
}

TEST_F(Subkeys, ALongRunOfRemovalsTakesFewReads) {
  for (int subkey = 0; subkey < 2000; ++subkey) give_all(removal(subkey, 3600));
  const Record last = item(2000, 3600);
  give_all(last);
  const std::uint64_t before = swarm.traffic.requests;
  EXPECT_EQ(read({.limit = 1}).records, std::vector{last});
  EXPECT_LT(swarm.traffic.requests - before, 150);
}

TEST_F(Subkeys, AStaleHolderIsRepaired) {
  give_all(item("a", 300, "old"));
  const Record newer = item("a", 600, "new");
  give(*holders[0], newer);
  EXPECT_EQ(read({newer.subkey}, {}).records, std::vector{newer});
  EXPECT_TRUE(swarm.run_until([&] { return replicas_of(swarm, newer) == kReplicas; }, 1s));
}

TEST_F(Subkeys, CachedCopiesCountAndHideNoStoredOnes) {
  std::vector<Record> expected;
  dht::Put cached{dht::Put::Purpose::cache};
  for (int subkey = 0; subkey < 30; ++subkey) {
    expected.push_back(item(subkey, 3600));
    subkey % 10 == 9 ? cached.records.push_back(expected.back()) : give_all(expected.back());
  }
  for (Node* holder : holders) {
    holder->dht().serve(reader->peer, {reader->dht().sender(), cached}, [](const auto&) {});
  }
  EXPECT_EQ(read({field(19)}).records, std::vector{expected[19]});
  EXPECT_EQ(read_in_pages(4), expected);
}

TEST_F(Subkeys, AFloorIsNeitherFreshEnoughNorProofOfAbsence) {
  give_all(item({}, 600));
  const Record wanted = item("a", 900);
  give(*holders[4], wanted);
  holders[4]->faults.read_failures = 1;
  EXPECT_EQ(read({wanted.subkey}).error.value().code, ErrorCode::unreachable);
  holders[4]->faults = {};
  EXPECT_EQ(read({wanted.subkey}, {.enough = swarm.unix_now()}).records, std::vector{wanted});
}

}  // namespace
}  // namespace hivekad::sim
