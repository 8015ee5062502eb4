#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include <hivekad/storage.hpp>

#include "storage/model.hpp"
#include "storage/records.hpp"
#include "support/results.hpp"
#include "support/temp_dir.hpp"

namespace hivekad::test {
namespace {

PeerId writer(char name) {
  return PeerId::from_bytes("\x12\x20" + std::string(32, name)).value();
}

/// The parameter says whether the store is on disk.
class Stores : public testing::TestWithParam<bool> {
 protected:
  void open(const StoreOptions& options = {}, const std::string& name = "store") {
    store.reset();
    store = GetParam() ? open_disk_store(dir / name, options).value() : open_memory_store(options);
  }

  Receipt put(const Record& record, UnixTime now = 0, const PeerId& by = {}) {
    return store->put({&record, 1}, now, {.writer = by}).at(0);
  }

  TempDir dir;
  std::unique_ptr<Store> store;
};

INSTANTIATE_TEST_SUITE_P(, Stores, testing::Bool(),
                         [](const auto& info) { return info.param ? "disk" : "memory"; });

/// Random calls, made on a store and on the model alike.
class Trial {
 public:
  Trial(unsigned seed, const StoreOptions& bounds) : random_(seed), model_(bounds) {
    // Neighbours and both ends of the id space, where ranges of rows meet.
    ids_[1].octets.back() = 0xff;
    ids_[2].octets[18] = 1;
    ids_[3].octets.fill(0xff);
  }

  std::size_t below(std::size_t bound) { return random_() % bound; }

  void put(Store& store) {
    const PutOptions options{below(3) == 0 ? Arrival::repair : Arrival::write, writers_[below(3)]};
    std::vector<Record> batch;
    std::vector<Verdict> expected;
    for (auto left = 1 + below(5); left > 0; --left) {
      const Subkey& subkey = subkeys_[below(subkeys_.size())];
      batch.push_back({ids_[below(4)], subkey.field,
                       std::string(200 * below(2), static_cast<char>('a' + below(2))),
                       now_ + static_cast<double>(below(9)) - 1});
      expected.push_back(model_.put(batch.back(), subkey, now_, options));
      if (expected.back() == Verdict::over_limit && model_.reclaim(now_) > 0) {
        expected.back() = model_.put(batch.back(), subkey, now_, options);
      }
    }
    std::vector<Verdict> verdicts;
    for (const auto& receipt : store.put(batch, now_, options)) verdicts.push_back(receipt.verdict);
    EXPECT_EQ(verdicts, expected);
    seen.insert(verdicts.begin(), verdicts.end());
  }

  void pass_time() { now_ += static_cast<double>(below(3)); }

  void reclaim(Store& store) {
    const std::size_t limit = 1 + below(4);
    for (std::size_t due = model_.reclaim(now_); due > 0; due -= std::min(due, limit)) {
      EXPECT_EQ(store.reclaim(now_, limit).value(), std::min(due, limit));
    }
    EXPECT_EQ(store.reclaim(now_, limit).value(), 0U);
  }

  void compare(Store& store) {
    EXPECT_EQ(store.usage().records, model_.usage().records);
    EXPECT_EQ(store.usage().bytes, model_.usage().bytes);
    const Id& key = ids_[below(4)];
    EXPECT_EQ(read_in_pages(store, key), model_.read(key, now_));

    auto keys = model_.keys();
    std::erase_if(keys, [&](const Id& id) { return id < key; });
    const std::size_t limit = below(5);
    keys.resize(std::min(limit, keys.size()));
    EXPECT_EQ(store.keys(key, limit).value(), keys);
  }

  std::set<Verdict> seen;

 private:
  std::vector<Record> read_in_pages(Store& store, const Id& key) {
    const std::size_t page_bytes = 150 * below(5);
    std::vector<Record> records;
    for (bool more = true; more;) {
      const std::string after = records.empty() ? "" : records.back().subkey;
      const Page page = store.read(key, now_, {after, page_bytes}).value();
      EXPECT_TRUE(after.empty() || !page.records.empty());
      std::size_t bytes = 0;
      for (const Record& record : page.records) {
        EXPECT_TRUE(bytes == 0 || bytes < page_bytes);
        bytes += record.subkey.size() + record.value.size();
        records.push_back(record);
      }
      more = page.more;
      EXPECT_TRUE(!more || bytes >= page_bytes);
    }
    return records;
  }

  std::mt19937 random_;
  Model model_;
  /// Starts below zero, so that both signs meet in the expiry index.
  UnixTime now_ = -20;
  std::array<Id, 4> ids_;
  std::array<PeerId, 3> writers_{PeerId(), writer('a'), writer('b')};
  std::vector<Subkey> subkeys_{{"\xc0", 0},
                               {"\xc0", 0},
                               {Value(0).to_msgpack(), 1},
                               {Value(1).to_msgpack(), 2},
                               {Value(1.0).to_msgpack(), 2},
                               {Value(true).to_msgpack(), 2},
                               {Value("a").to_msgpack(), 3},
                               {Value("a[owner:me]").to_msgpack(), 4, true},
                               {Value(-1).to_msgpack(), 5}};
};

TEST_P(Stores, AgreeWithAPlainMap) {
  for (unsigned seed = 0; seed < (GetParam() ? 4U : 20U); ++seed) {
    const bool tight = seed % 2 == 1;
    const StoreOptions bounds{.max_bytes = tight ? 4000 : 100'000,
                              .max_writer_bytes = tight ? 1800 : 100'000,
                              .max_subkeys = tight ? 3U : 100U};
    open(bounds, std::to_string(seed));
    Trial trial(seed, bounds);
    for (int step = 1; step <= 1000; ++step) {
      trial.put(*store);
      if (trial.below(4) == 0) trial.pass_time();
      if (trial.below(12) == 0) trial.reclaim(*store);
      if (GetParam() && step % 200 == 0) open(bounds, std::to_string(seed));
      trial.compare(*store);
      ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
    }
    EXPECT_EQ(trial.seen.size(), tight ? 5U : 4U) << "seed " << seed << " missed a verdict";
  }
}

TEST_P(Stores, MergeALargeSortedBatchWithWhatTheyHold) {
  constexpr int kKeys = 5000;
  std::vector<Record> batch;
  batch.reserve(kKeys);
  for (int key = 0; key < kKeys; ++key) batch.push_back(plain(key, 20));
  std::ranges::sort(batch, {}, &Record::key);
  for (const int place : {0, 1, kKeys / 2, kKeys - 1}) {
    SCOPED_TRACE(place);
    const Id& key = batch[place].key;
    const auto stored_beside = [&](const Record& held, const std::string& name) {
      open({}, name + std::to_string(place));
      EXPECT_EQ(put(held).verdict, Verdict::stored);
      return std::ranges::count(store->put(batch, 0), Verdict::stored, &Receipt::verdict);
    };
    const Record later{.key = key, .value = "later", .expiration = 30};
    EXPECT_EQ(stored_beside(later, "later"), kKeys - 1);
    EXPECT_EQ(store->read(key, 0)->records, std::vector{later});

    EXPECT_EQ(stored_beside({key, "\x01", "outlasted", 10}, "subkey"), kKeys);
    EXPECT_EQ(store->usage().records, kKeys);
    // What was empty before that batch no longer is.
    EXPECT_EQ(put({.key = batch[2].key, .value = "v", .expiration = 15}).verdict,
              Verdict::superseded);
  }
}

TEST_P(Stores, RefuseMalformedRecordsAndKeepTheRest) {
  open();
  const std::vector<Record> batch{plain("k", std::numeric_limits<double>::infinity()),
                                  plain("k", std::nan("")),
                                  entry("k", List{1}, 9),
                                  {Id::of("k"), "", "v", 9},
                                  {Id::of("k"), "\xa5x", "v", 9},
                                  entry("k", "fine", 9)};
  const auto receipts = store->put(batch, 0);
  for (std::size_t i = 0; i + 1 < batch.size(); ++i) {
    EXPECT_EQ(receipts[i].verdict, Verdict::invalid) << i;
    EXPECT_NE(receipts[i].detail, "") << i;
  }
  EXPECT_EQ(store->read(Id::of("k"), 0)->records, std::vector{batch.back()});
  EXPECT_FALSE(store->read(Id::of("k"), 0, {.after = "\xa5x"}));
}

TEST_P(Stores, TellExpirationsApartByOneFloatStep) {
  open();
  const UnixTime first = 1798185600.123456;
  const UnixTime second = std::nextafter(first, 2 * first);
  EXPECT_EQ(put(plain("k", first)).verdict, Verdict::stored);
  EXPECT_EQ(put(plain("k", second, 2)).verdict, Verdict::stored);
  EXPECT_EQ(store->reclaim(first, 9).value(), 0U);
  EXPECT_EQ(store->read(Id::of("k"), first)->records, std::vector{plain("k", second, 2)});
  EXPECT_TRUE(store->read(Id::of("k"), second)->records.empty());
  EXPECT_EQ(store->reclaim(second, 9).value(), 1U);
}

TEST_P(Stores, ReclaimAfterTheClockStepsBack) {
  open();
  EXPECT_EQ(store->reclaim(100, 9).value(), 0U);
  put(plain("k", 50), 10);
  EXPECT_EQ(store->reclaim(60, 9).value(), 1U);
}

TEST_P(Stores, KeepThousandsOfKeysInOrderAsTheyComeAndGo) {
  open({});
  std::mt19937 random(1);
  std::map<Id, Record> live;
  for (int round = 0; round < 6; ++round) {
    const UnixTime now = 100 * round;
    for (int i = 0; i < (round % 2 == 0 ? 2000 : 50); ++i) {
      const Record record =
          plain(std::to_string(round * 2000 + i), now + static_cast<double>(1 + random() % 120));
      ASSERT_EQ(store->put({&record, 1}, now)[0].verdict, Verdict::stored);
      live.emplace(record.key, record);
    }
    const std::size_t expired =
        std::erase_if(live, [&](const auto& held) { return held.second.expiration <= now + 100; });
    ASSERT_EQ(store->reclaim(now + 100, 10'000).value(), expired);
    std::vector<Id> keys;
    for (const auto& [key, record] : live) {
      keys.push_back(key);
      ASSERT_EQ(store->read(key, now + 100)->records, std::vector{record});
    }
    ASSERT_EQ(store->keys({}, 10'000).value(), keys);
  }
}

TEST_P(Stores, HideAHugeReplacedDictionaryAtOnceAndRemoveItInSteps) {
  constexpr int kSubkeys = 6000;
  const StoreOptions bounds{.max_subkeys = kSubkeys};
  open(bounds);
  std::vector<Record> subkeys;
  subkeys.reserve(kSubkeys);
  for (int subkey = 0; subkey < kSubkeys; ++subkey) subkeys.push_back(entry("k", subkey, 10));
  subkeys.back().expiration = 30;
  store->put(subkeys, 0);
  std::vector expected{plain("k", 20), subkeys.back()};
  ASSERT_EQ(store->put({expected.data(), 1}, 0, {.arrival = Arrival::repair})[0].verdict,
            Verdict::stored);
  EXPECT_EQ(store->usage().records, 1 + kSubkeys - 4096);
  if (GetParam()) open(bounds);

  const auto read = [&](std::string_view after = {}) {
    return store->read(Id::of("k"), 0, {.after = after})->records;
  };
  EXPECT_EQ(read(), expected);
  EXPECT_EQ(read(subkeys[0].subkey), std::vector{subkeys.back()});
  EXPECT_EQ(put(subkeys[5000]).verdict, Verdict::superseded);
  expected.insert(expected.begin() + 1, entry("k", 5000, 25));
  EXPECT_EQ(put(expected[1]).verdict, Verdict::stored);

  EXPECT_EQ(store->reclaim(0, 1000).value(), 1000U);
  EXPECT_LT(store->reclaim(0, 1000).value(), 1000U);
  EXPECT_EQ(store->reclaim(0, 1000).value(), 0U);
  EXPECT_EQ(store->usage().records, 3U);
  EXPECT_EQ(read(), expected);
}

TEST_P(Stores, NameTheBoundAndBothNumbers) {
  open({.max_bytes = 2000, .max_subkeys = 1});
  EXPECT_EQ(put(plain("k", 9, 1744)).detail,
            "the store would hold 2001 bytes, and max_bytes is 2000");
  EXPECT_EQ(put(plain("k", 9, 744), 0, writer('a')).detail,
            "the store would hold 1001 bytes from this writer, and max_writer_bytes is 1000");
  EXPECT_EQ(put(plain("k", 9, 743), 0, writer('a')).verdict, Verdict::stored);
  EXPECT_EQ(put(entry("d", 1, 9)).verdict, Verdict::stored);
  EXPECT_EQ(put(entry("d", 2, 9)).detail, "the key would have 2 subkeys, and max_subkeys is 1");
}

TEST_P(Stores, WhenFullTakeReplacementsAndMakeRoomOnlyFromExpiredRecords) {
  open({.max_bytes = 200 * 258});
  for (int key = 0; key < 200; ++key) ASSERT_EQ(put(plain(key, 10)).verdict, Verdict::stored);
  EXPECT_EQ(put(plain("new", 20)).verdict, Verdict::over_limit);
  EXPECT_EQ(put(plain(0, 20, 2)).verdict, Verdict::over_limit);
  EXPECT_EQ(put(plain(0, 20)).verdict, Verdict::stored);
  EXPECT_EQ(store->usage().records, 200U);
  EXPECT_EQ(put(plain("new", 20, 50'000), 10).verdict, Verdict::stored);
  EXPECT_EQ(store->read(Id::of(0), 10)->records, std::vector{plain(0, 20)});
}

}  // namespace
}  // namespace hivekad::test
