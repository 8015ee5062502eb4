#include <chrono>
#include <cstdarg>
#include <future>
#include <map>
#include <utility>

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/table_properties_collectors.h>
#include <rocksdb/utilities/write_batch_with_index.h>
#include <rocksdb/wal_filter.h>

#include <hivekad/storage.hpp>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "storage/folder.hpp"
#include "storage/format.hpp"
#include "storage/rows.hpp"

namespace hivekad {
namespace storage {
namespace {

/// There are at most two write buffers, which bounds the log that a restart has to replay.
constexpr std::size_t kWriteBufferBytes = 8 << 20;
/// Leaves most of the usual 1,024 descriptors to connections.
constexpr int kMaxOpenFiles = 128;
/// A reader starts again if the owner of the folder moves files meanwhile, this many times.
constexpr int kReadOnlyAttempts = 50;

/// RocksDB's own log would grow, and would need room on a full disk. Its errors reach us anyway.
class NoLog final : public rocksdb::Logger {
 public:
  NoLog() : Logger(rocksdb::HEADER_LEVEL) {}
  void Logv(const char*, va_list) override {}
  void Logv(rocksdb::InfoLogLevel, const char*, va_list) override {}
};

/// Lists the folder at the moment when RocksDB has chosen its files and starts to replay the log.
class ReplayWatch final : public rocksdb::WalFilter {
 public:
  explicit ReplayWatch(const Folder& folder) : folder_(folder) {}
  const char* Name() const override { return "ReplayWatch"; }
  void ColumnFamilyLogNumberMap(const std::map<std::uint32_t, std::uint64_t>&,
                                const std::map<std::string, std::uint32_t>&) override {
    listing = folder_.listing();
  }

  std::optional<std::string> listing;

 private:
  const Folder& folder_;
};

rocksdb::Options tuning(const StoreOptions& store) {
  rocksdb::BlockBasedTableOptions table;
  table.block_cache = rocksdb::NewLRUCache(store.cache_bytes, /*num_shard_bits=*/2);
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // Indexes and filters grow with the store, so they live in the cache, in small pieces.
  table.cache_index_and_filter_blocks = true;
  table.pin_l0_filter_and_index_blocks_in_cache = true;
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  // Fixed, so that a newer RocksDB writes nothing that an older one cannot read.
  table.format_version = 5;

  rocksdb::Options options;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  options.table_properties_collector_factories.push_back(
      rocksdb::NewCompactOnDeletionCollectorFactory(/*sliding_window_size=*/32'768,
                                                    /*deletion_trigger=*/24'576));
  options.info_log = std::make_shared<NoLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.write_buffer_size = kWriteBufferBytes;
  options.max_write_buffer_number = 2;
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.02;
  options.level_compaction_dynamic_level_bytes = true;
  // A store of the default size then has few enough files for a reader to hold them all open.
  options.target_file_size_base = 128 << 20;
  options.compression = rocksdb::kNoCompression;
  options.allow_fallocate = false;
  options.max_manifest_file_size = 4 << 20;
  options.max_file_opening_threads = 1;
  // A reader holds every file open, because the owner may delete any of them.
  options.max_open_files = store.read_only ? -1 : kMaxOpenFiles;
  return options;
}

void check(const rocksdb::Status& status, std::string_view what) {
  if (status.ok()) return;
  throw Exception(fail(ErrorCode::local_failure, "{}: {}", what, printable(status.ToString())));
}

class DiskRows final : public Rows {
 public:
  DiskRows(Folder folder, const StoreOptions& options)
      : folder_(std::move(folder)), options_(tuning(options)), read_only_(options.read_only) {
    write_options_.sync = options.sync;
    check(read_only_ ? open_snapshot() : open(), "cannot open the store");
    if (folder_.is_new()) {
      check(db_->Put({}, kNodeIdRow, Id::random().bytes()), "cannot make the store");
      check(db_->SyncWAL(), "cannot make the store");
      folder_.mark_complete().value();
    }
  }
  ~DiskRows() override { close(); }

  std::optional<std::string_view> get(std::string_view key) override {
    found_.Reset();
    auto* family = db().DefaultColumnFamily();
    const auto status = has_changes() ? batch_.GetFromBatchAndDB(&db(), {}, family, key, &found_)
                                      : db().Get({}, family, key, &found_);
    if (status.IsNotFound()) return std::nullopt;
    check(status, "cannot read the store");
    return found_.ToStringView();
  }

  void scan(std::string_view from, std::string_view to, const Visitor& visit) override {
    // Without the bound, RocksDB would look through erased rows far beyond it.
    const rocksdb::Slice bound(to);
    rocksdb::ReadOptions options;
    options.iterate_upper_bound = &bound;
    std::unique_ptr<rocksdb::Iterator> row(db().NewIterator(options));
    if (has_changes()) row.reset(batch_.NewIteratorWithBase(row.release()));
    for (row->Seek(from); row->Valid() && row->key().compare(bound) < 0; row->Next()) {
      if (!visit(row->key().ToStringView(), row->value().ToStringView())) break;
    }
    check(row->status(), "cannot read the store");
  }

  void begin() override {
    if (read_only_) throw Exception({ErrorCode::local_failure, "the store is open read-only"});
    if (write_failed_) recover();
  }

  void set(std::string key, std::string value) override {
    check(batch_.Put(key, value), "cannot write to the store");
  }

  void erase(std::string_view key) override {
    check(batch_.Delete(key), "cannot write to the store");
  }

  void commit() override {
    if (!has_changes()) return;
    const auto status = db().Write(write_options_, batch_.GetWriteBatch());
    write_failed_ = !status.ok();
    batch_.Clear();
    check(status, "cannot write to the store");
  }

  void rollback() override { batch_.Clear(); }

  bool compact() override {
    using namespace std::chrono_literals;
    if (compaction_.valid() && compaction_.wait_for(0s) != std::future_status::ready) return false;
    // If it fails, the next write fails too and reports why.
    compaction_ = std::async(std::launch::async, [db = db_.get()] {
      rocksdb::CompactRangeOptions options;
      options.exclusive_manual_compaction = false;
      db->CompactRange(options, nullptr, nullptr).PermitUncheckedError();
    });
    return true;
  }

 private:
  rocksdb::DB& db() {
    if (!db_) check(open_snapshot(), "cannot open the store again");
    return *db_;
  }

  bool has_changes() { return batch_.GetWriteBatch()->Count() > 0; }

  rocksdb::Status open() {
    options_.create_if_missing = folder_.is_new();
    rocksdb::DB* db = nullptr;
    auto status = rocksdb::DB::Open(options_, folder_.path(), &db);
    db_.reset(db);
    return status;
  }

  /// A log that is deleted before RocksDB lists it is skipped without an error, so a snapshot
  /// counts only if the files stood still until then. The replay, which takes longer, is safe.
  rocksdb::Status open_snapshot() {
    rocksdb::Options options = options_;
    options.wal_filter = &watch_;
    for (int attempt = 0; attempt < kReadOnlyAttempts; ++attempt) {
      const std::string before = folder_.listing();
      watch_.listing.reset();
      rocksdb::DB* db = nullptr;
      auto status = rocksdb::DB::OpenForReadOnly(options, folder_.path(), &db);
      db_.reset(db);
      if ((status.ok() && watch_.listing == before) || folder_.listing() == before) return status;
      db_.reset();
    }
    return rocksdb::Status::Busy("its files change faster than they can be read; try again");
  }

  /// After a failed write RocksDB refuses all others, and for most causes only opening it again
  /// ends that. Until there is room for that, the old handle goes on serving reads.
  void recover() {
    folder_.check_room(2 * kWriteBufferBytes).value();
    close();
    check(open(), "cannot write to the store");
    write_failed_ = false;
  }

  void close() {
    if (compaction_.valid()) {
      db_->DisableManualCompaction();
      compaction_.get();
    }
    found_.Reset();
    db_.reset();
  }

  Folder folder_;
  ReplayWatch watch_{folder_};
  rocksdb::Options options_;
  rocksdb::WriteOptions write_options_;
  bool read_only_;
  bool write_failed_ = false;
  std::unique_ptr<rocksdb::DB> db_;
  rocksdb::WriteBatchWithIndex batch_{rocksdb::BytewiseComparator(), 0, /*overwrite_key=*/true};
  rocksdb::PinnableSlice found_;
  std::future<void> compaction_;
};

}  // namespace
}  // namespace storage

Result<std::unique_ptr<Store>> open_disk_store(const std::filesystem::path& folder,
                                               const StoreOptions& options) {
  using storage::Folder;
  StoreOptions settled = options;
  settled.max_bytes = options.max_bytes.value_or(StoreOptions::kDefaultDiskBytes);
  try {
    auto claimed = options.read_only ? Folder::for_reading(folder) : Folder::for_writing(folder);
    auto rows = std::make_unique<storage::DiskRows>(std::move(claimed).value(), settled);
    const auto id = Id::from_bytes(rows->get(storage::kNodeIdRow).value_or(""));
    if (!id) throw Exception({ErrorCode::local_failure, "the store is damaged: it has no node id"});
    return storage::make_store(std::move(rows), *id, settled);
  } catch (const std::runtime_error& failure) {
    return fail(ErrorCode::local_failure, "{}: {}", printable(folder.string()), failure.what());
  }
}

}  // namespace hivekad
