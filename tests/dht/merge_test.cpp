#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include <hivekad/value.hpp>

#include "dht/records/cache.hpp"
#include "dht/records/entry.hpp"
#include "dht/records/legacy.hpp"
#include "dht/records/outrank.hpp"
#include "dht/records/record_filter.hpp"
#include "support/results.hpp"

namespace hivekad::dht {
namespace {

const Value kOwned = Bytes("[owner:ssh-rsa AAAA]");

Record plain(std::string value, UnixTime expiration) {
  return {.value = std::move(value), .expiration = expiration};
}

Record item(const Value& subkey, std::string value, UnixTime expiration) {
  return {{}, subkey.to_msgpack(), std::move(value), expiration};
}

Entry merged(const std::vector<Record>& records) {
  Entry entry;
  for (const Record& record : records) entry.merge(record);
  return entry;
}

std::vector<Record> visible(const Entry& entry, UnixTime now = 0.5) {
  std::vector<Record> records = entry.records();
  keep_visible(records, now);
  return records;
}

/// Few slots, values and times, so that every kind of collision is common.
std::vector<Record> random_records(std::mt19937& random) {
  const std::vector<Value> subkeys = {nullptr, nullptr, "a", Bytes("a"), 1, 1.0, true, kOwned};
  std::vector<Record> records(1 + random() % 10);
  for (Record& record : records) {
    record = item(subkeys[random() % subkeys.size()], std::to_string(random() % 3),
                  static_cast<double>(1 + random() % 5));
    const auto cutoff = static_cast<double>(random() % 6);
    if (cutoff == 0) record.value = kNone;
    if (cutoff < std::min(record.expiration, 3.0)) record.cutoff = Cutoff{cutoff};
  }
  return records;
}

TEST(Merge, AnyOrderGroupingOrRepetitionGivesTheSameState) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    auto records = random_records(random);
    const Entry expected = merged(records);

    records.push_back(records[random() % records.size()]);
    std::ranges::shuffle(records, random);
    ASSERT_TRUE(merged(records) == expected);

    const auto middle = records.begin() + static_cast<long>(random() % records.size());
    Entry left = merged({records.begin(), middle});
    for (const Record& record : merged({middle, records.end()}).records()) left.merge(record);
    ASSERT_TRUE(left == expected);
  }
}

TEST(Merge, ExpiryAndMergingCommute) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    auto records = random_records(random);
    Entry late = merged(records);
    late.drop_expired(2);
    std::erase_if(records, [](const Record& record) { return record.expiration <= 2; });
    ASSERT_TRUE(merged(records) == late) << seed;
  }
}

TEST(Merge, ARefusedWriteChangesNothing) {
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    Entry entry;
    for (const Record& record : random_records(random)) {
      const Entry before = entry;
      const bool stored = entry.merge(record, Arrival::write) == Verdict::stored;
      ASSERT_TRUE(stored ? entry.contains(record) : entry == before) << seed;
    }
  }
}

TEST(Merge, WhatOutranksItsObstacleWinsForGoodAndEndsOnTime) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto history = random_records(random);
    Entry entry = merged(history);
    const Record wanted = item(random() % 2 == 0 ? Value() : "a", "new", 0.75);
    const auto obstacle = obstacle_to(wanted, entry);
    const Record record = obstacle ? outranking(wanted, obstacle->expiration) : wanted;
    ASSERT_EQ(entry.merge(record, Arrival::write), Verdict::stored);
    // As from an old disk or a backup.
    for (const Record& old : history) entry.merge(old);
    ASSERT_TRUE(entry.contains(record));
    const auto in_slot = [&](UnixTime now) {
      return std::ranges::count(visible(entry, now), record.subkey, &Record::subkey);
    };
    ASSERT_TRUE(in_slot(0.5) == 1 || (record.is_plain() && entry.find(kOwned.to_msgpack())));
    ASSERT_EQ(in_slot(0.75), 0);

    ASSERT_EQ(entry.merge(removal_of(record), Arrival::write), Verdict::stored);
    for (const Record& old : history) entry.merge(old);
    entry.merge(record);
    ASSERT_EQ(in_slot(0.5), 0);
    ASSERT_TRUE(obstacle_to(wanted, entry).value().yields_to(wanted)) << "the slot is free again";
  }
}

TEST(Merge, ARemovalBeatsTheCopyThatAStockHolderGivesBack) {
  const Record removal = removal_of(plain("x", 10));
  Record bare = removal;
  legacy::hand_on(bare, 1);
  EXPECT_EQ(bare, plain(std::string(kNone), removal.expiration));
  EXPECT_EQ(visible(merged({bare})), std::vector{bare}) << "a stored None is a value";
  EXPECT_TRUE(visible(merged({bare, removal})).empty());
}

TEST(Merge, RemovingTheLastSubkeyBringsNoPlainValueBack) {
  const Record subkey = item("a", "1", 20);
  EXPECT_TRUE(visible(merged({plain("x", 10), subkey, removal_of(subkey)})).empty());
}

TEST(RecordFilter, RefusesCutoffsThatCannotBeOrdered) {
  const Config config;
  const RecordFilter filter(config);
  const auto verdict = [&](const std::string& value, const Cutoff& cutoff) {
    Record record = plain(value, 200);
    record.cutoff = cutoff;
    EXPECT_EQ(filter.is_readable(record, 100),
              filter.check(record, 100).verdict == Verdict::stored);
    return filter.check(record, 100).verdict;
  };
  EXPECT_EQ(verdict("x", {150}), Verdict::stored);
  EXPECT_EQ(verdict(std::string(kNone), {0}), Verdict::stored);
  for (const Cutoff& bad :
       {Cutoff{0}, Cutoff{-0.0}, Cutoff{NAN}, Cutoff{201}, Cutoff{150, "unowned"}}) {
    EXPECT_EQ(verdict("x", bad), Verdict::invalid) << bad.time;
  }
}

TEST(Merge, OneFloatStepDecides) {
  const UnixTime time = 1'800'000'000.25;
  Entry entry = merged({plain("a", time)});
  EXPECT_EQ(entry.merge(plain("a", time), Arrival::write), Verdict::stored);
  EXPECT_EQ(entry.merge(plain("b", time), Arrival::write), Verdict::conflict);
  EXPECT_EQ(entry.merge(plain("b", std::nextafter(time, 0)), Arrival::write), Verdict::superseded);
  EXPECT_EQ(entry.merge(plain("b", std::nextafter(time, 1e99)), Arrival::write), Verdict::stored);
}

TEST(Merge, RepairBreaksATieByTheBytes) {
  EXPECT_EQ(merged({plain("b", 5), plain("a", 5)}).records(), std::vector{plain("b", 5)});
  EXPECT_EQ(merged({plain("a", 5), plain("b", 5)}).records(), std::vector{plain("b", 5)});
}

TEST(Merge, PlainValuesAndDictionariesReplaceEachOtherOnlyByExpiringLater) {
  Entry entry = merged({item("a", "1", 5), item("b", "2", 20)});
  EXPECT_EQ(entry.merge(plain("x", 10), Arrival::write), Verdict::superseded);
  EXPECT_EQ(entry.merge(plain("x", 20), Arrival::write), Verdict::conflict);
  EXPECT_EQ(entry.records().size(), 2);
  EXPECT_EQ(entry.merge(plain("x", 21), Arrival::write), Verdict::stored);
  EXPECT_EQ(entry.records(), std::vector{plain("x", 21)});
  EXPECT_EQ(entry.merge(item("a", "3", 21), Arrival::write), Verdict::conflict);
  EXPECT_EQ(entry.merge(item("a", "3", 22), Arrival::write), Verdict::stored);
  EXPECT_TRUE(entry.is_dictionary());
}

TEST(Merge, ASupersededPlainValueStaysAsAFloor) {
  Entry entry = merged({plain("x", 10), item("b", "2", 20)});
  EXPECT_EQ(entry.merge(item("a", "1", 5), Arrival::write), Verdict::superseded);
  EXPECT_EQ(visible(entry), std::vector{item("b", "2", 20)});
}

TEST(Merge, APlainValueNeitherReplacesNorBlocksOwnedSubkeys) {
  Entry entry = merged({item(kOwned, "1", 5)});
  entry.merge(plain("wipe", 100), Arrival::write);
  EXPECT_TRUE(entry.contains(item(kOwned, "1", 5)));
  EXPECT_EQ(entry.merge(item(kOwned, "2", 6), Arrival::write), Verdict::stored);
  EXPECT_EQ(visible(entry), std::vector{item(kOwned, "2", 6)});
}

TEST(Merge, SubkeysCompareAsPythonDoes) {
  const auto slot = [](const Value& subkey) { return slot_of(subkey.to_msgpack()); };
  EXPECT_EQ(*slot(1), *slot(1.0));
  EXPECT_EQ(*slot(1), *slot(true));
  EXPECT_EQ(*slot(0), *slot(-0.0));
  EXPECT_EQ(*slot(Tuple{1, "x"}), *slot(Tuple{true, "x"}));
  EXPECT_EQ(*slot(1), *slot_of(std::string_view("\xcd\x00\x01", 3)));
  EXPECT_NE(*slot("a"), *slot(Bytes("a")));
  EXPECT_NE(*slot(0x1p53), *slot((std::int64_t{1} << 53) + 1));
  EXPECT_TRUE(test::fails(slot(List{1}), ErrorCode::invalid_argument, "use a tuple"));
  EXPECT_TRUE(test::fails(slot(Tuple{1, Map{}}), ErrorCode::invalid_argument));
  EXPECT_TRUE(test::fails(slot(NAN), ErrorCode::invalid_argument, "nan"));
  EXPECT_TRUE(test::fails(slot_of(""), ErrorCode::malformed));
}

TEST(RecordFilter, NamesTheBoundAndBothNumbers) {
  const Config config{.limits = {.max_value_bytes = 4,
                                 .max_subkey_bytes = 3,
                                 .max_lifetime = std::chrono::hours(1)}};
  const RecordFilter filter(config);
  EXPECT_EQ(filter.check(item("ab", "1234", 3700), 100).verdict, Verdict::stored);
  EXPECT_EQ(filter.check(plain("12345", 200), 100).detail,
            "a value of 5 bytes is over max_value_bytes, 4");
  EXPECT_EQ(filter.check(item("abc", "", 200), 100).detail,
            "a subkey of 4 bytes is over max_subkey_bytes, 3");
  EXPECT_EQ(filter.check(plain("", 3701), 100).detail,
            "a lifetime of 3601 s is over max_lifetime, 3600 s");
  EXPECT_EQ(filter.check(plain("", 100), 100).verdict, Verdict::expired);
  EXPECT_EQ(filter.check(plain("", NAN), 100).verdict, Verdict::invalid);
  EXPECT_TRUE(filter.is_readable(plain("12345", 1e12), 100));
}

TEST(Cache, DropsItsOldestKeysToStayWithinItsBound) {
  Cache cache;
  const auto key = [](int number) { return Id::of(number); };
  for (int i = 0; i < 200; ++i) {
    ASSERT_EQ(cache.put({key(i), std::string(kNoSubkey), std::string(100'000, 'x'), 10}),
              Verdict::stored);
  }
  EXPECT_EQ(cache.find(key(20), 1), nullptr);
  EXPECT_NE(cache.find(key(50), 1), nullptr);
  EXPECT_EQ(cache.find(key(199), 10), nullptr);
}

}  // namespace
}  // namespace hivekad::dht
