#include <algorithm>
#include <cstring>
#include <random>
#include <vector>

#include <benchmark/benchmark.h>
#include <rocksdb/db.h>

#include <hivekad/storage.hpp>
#include <hivekad/value.hpp>

#include "../tests/support/temp_dir.hpp"
#include "storage/format.hpp"
#include "storage/rocksdb_options.hpp"
#include "timing.hpp"

namespace hivekad::bench {
namespace {

constexpr int kRecords = 128'000;
const std::string kWriter = "\x12\x20" + std::string(32, 'w');

/// A store, on disk if the benchmark's first argument is 1.
struct Subject {
  explicit Subject(const benchmark::State& state, const StoreOptions& bounds = {})
      : store(state.range(0) == 1 ? open_disk_store(dir / "store", bounds).value()
                                  : open_memory_store(bounds)) {}

  void put(std::span<const Record> records, UnixTime now = 0) const {
    for (const Receipt& receipt : store->put(records, now, options)) {
      if (receipt.verdict != Verdict::stored) throw std::runtime_error(receipt.detail);
    }
  }

  bool has(const Id& key) const { return store->read(key, 0).value().records.size() == 1; }

  void fill(std::uint64_t count, Record (*make)(std::uint64_t)) const {
    for (std::uint64_t next = 0; next < count;) {
      std::vector<Record> batch(std::min<std::uint64_t>(256, count - next));
      for (Record& record : batch) record = make(next++);
      put(batch);
    }
  }

  test::TempDir dir;
  std::unique_ptr<Store> store;
  PutOptions options{.writer = PeerId::from_bytes(kWriter).value()};
};

/// Keys are spread as hashes are, and each record expires after the one before.
Record numbered(std::uint64_t number) {
  Record record{.value = std::string(100, 'v'), .expiration = 1e9 + static_cast<double>(number)};
  const std::uint64_t spread = __builtin_bswap64(number * 0x9e3779b97f4a7c15);
  std::memcpy(record.key.octets.data(), &spread, sizeof spread);
  return record;
}

Record subkey(std::uint64_t number) {
  Record record = numbered(number);
  record.subkey = Value(Bytes(std::string(record.key.bytes()))).to_msgpack();
  record.key = {};
  return record;
}

void put_in_batches(benchmark::State& state, std::int64_t size, auto subject) {
  std::vector<Record> batch(size);
  std::uint64_t next = 0;
  one_by_one(state, [&](int /*number*/) {
    for (Record& record : batch) record = numbered(next++);
    subject.put(batch);
    return true;
  });
}

void read_at_random(benchmark::State& state, auto subject) {
  for (std::uint64_t n = 0; n < kRecords; ++n) subject.put(std::array{numbered(n)});
  std::minstd_rand random(1);
  one_by_one(state, [&](int /*number*/) { return subject.has(numbered(random() % kRecords).key); });
}

void on_both_stores(Registered benchmark, int batch) {
  benchmark->ArgNames({"disk", "batch"})->ArgsProduct({{0, 1}, {batch}});
  benchmark->Apply(in_real_time)->Iterations(kRecords / batch);
}

void store_put(benchmark::State& state) {
  put_in_batches(state, state.range(1), Subject(state));
}
BENCHMARK(store_put)->Apply([](auto* benchmark) { on_both_stores(benchmark, 1); });
BENCHMARK(store_put)->Apply([](auto* benchmark) { on_both_stores(benchmark, 64); });

void store_read(benchmark::State& state) {
  read_at_random(state, Subject(state));
}
BENCHMARK(store_read)->ArgName("disk")->DenseRange(0, 1)->Apply(in_real_time)->Iterations(kRecords);

/// The floor under the store on disk: its rows, with its tuning, and nothing is looked up to write.
class BareRocksDB {
 public:
  BareRocksDB() {
    rocksdb::Options options = storage::rocksdb_options({});
    options.create_if_missing = true;
    require(storage::open_rocksdb(options, dir_ / "store", db_).ok());
  }

  void put(std::span<const Record> records) {
    rocksdb::WriteBatch batch;
    for (const Record& record : records) {
      const std::string row = storage::record_row(record.key);
      require(batch.Put(storage::expiry_row(record.expiration, row), {}).ok() &&
              batch.Put(row, storage::encode_record(record, kWriter)).ok());
    }
    require(batch.Put(storage::kUsageRow, storage::encode_numbers({1, 1})).ok() &&
            batch.Put(storage::writer_row(kWriter), storage::encode_numbers({1})).ok() &&
            db_->Write({}, &batch).ok());
  }

  bool has(const Id& key) {
    std::string content;
    return db_->Get({}, storage::record_row(key), &content).ok();
  }

 private:
  test::TempDir dir_;
  std::unique_ptr<rocksdb::DB> db_;
};

void bare_put(benchmark::State& state) {
  put_in_batches(state, state.range(0), BareRocksDB());
}
BENCHMARK(bare_put)->ArgName("batch")->Arg(1)->Apply(in_real_time)->Iterations(kRecords);
BENCHMARK(bare_put)->ArgName("batch")->Arg(64)->Apply(in_real_time)->Iterations(kRecords / 64);

void bare_read(benchmark::State& state) {
  read_at_random(state, BareRocksDB());
}
BENCHMARK(bare_read)->Apply(in_real_time)->Iterations(kRecords);

void store_one_more_subkey(benchmark::State& state) {
  const Subject subject(state);
  std::int64_t next = 0;
  while (next < state.range(1)) subject.put(std::array{subkey(next++)});
  for (auto _ : state) subject.put(std::array{subkey(next++)});
}
BENCHMARK(store_one_more_subkey)
    ->ArgNames({"disk", "subkeys"})
    ->ArgsProduct({{0, 1}, {0, 100'000}})
    ->Iterations(5'000);

// The longest that one call holds a node's loop.

void once(Registered benchmark) {
  benchmark->Iterations(1)->Unit(benchmark::kMillisecond);
}

void once_on_a_full_key(Registered benchmark) {
  benchmark->ArgNames({"disk", "subkeys"})->Args({1, 1'000'000})->Apply(once);
}

void store_replace_dictionary(benchmark::State& state) {
  const Subject subject(state);
  subject.fill(state.range(1), subkey);
  for (auto _ : state) subject.put(std::array{Record{.value = "v", .expiration = 2e9}});
}
BENCHMARK(store_replace_dictionary)->Apply(once_on_a_full_key);

void store_read_replaced_dictionary(benchmark::State& state) {
  const Subject subject(state);
  subject.fill(state.range(1), subkey);
  subject.put(std::array{Record{.value = "v", .expiration = 2e9}});
  for (auto _ : state) {
    if (subject.store->read({}, 0)->records.size() != 1) state.SkipWithError("subkeys are left");
  }
}
BENCHMARK(store_read_replaced_dictionary)->Apply(once_on_a_full_key);

void store_reclaim_for_put(benchmark::State& state) {
  const std::uint64_t count = state.range(1);
  const std::uint64_t full = count * (numbered(0).value.size() + StoreOptions::kRecordOverhead);
  const Subject subject(state, {.max_bytes = full + count, .max_writer_bytes = full + count});
  subject.fill(count, numbered);
  const std::array large{Record{.value = std::string(full, 'v'), .expiration = 3e9}};
  for (auto _ : state) subject.put(large, 2e9);
}
BENCHMARK(store_reclaim_for_put)->ArgNames({"disk", "records"})->Args({1, 65'536})->Apply(once);

}  // namespace
}  // namespace hivekad::bench
