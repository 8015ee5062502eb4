#include "storage/rocksdb_options.hpp"

#include <algorithm>

#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/table_properties_collectors.h>
#include <rocksdb/version.h>

#include "storage/format.hpp"

namespace hivekad::storage {
namespace {

/// Leaves most of the usual 1,024 descriptors to connections.
constexpr int kMaxOpenFiles = 128;

constexpr std::uint64_t kLeastWriteBufferBytes = 256 << 10;
constexpr std::uint64_t kMostWriteBufferBytes = 8 << 20;

}  // namespace

rocksdb::Options rocksdb_options(const StoreOptions& store, std::uint64_t disk_bytes) {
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
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.write_buffer_size =
      std::clamp(disk_bytes / 32, kLeastWriteBufferBytes, kMostWriteBufferBytes);
  options.max_write_buffer_number = 2;
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.02;
  // Most rows go in right beside the last one of their kind: totals, and expirations.
  options.memtable_insert_with_hint_prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(1));
  options.allow_concurrent_memtable_write = false;
  options.level_compaction_dynamic_level_bytes = true;
  // A store of the default size then has few enough files for a reader to hold them all open.
  options.target_file_size_base = 128 << 20;
  options.compression = rocksdb::kNoCompression;
  options.enable_blob_files = true;
  options.min_blob_size = kApartBytes;
  options.blob_file_size = 2 * options.write_buffer_size;
  // Or a read could be the one to delete a file that a compaction has replaced.
  options.avoid_unnecessary_blocking_io = true;
  // A crash leaves a torn end. Any other damage has to be seen, and not taken for the end.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.allow_fallocate = false;
  options.max_manifest_file_size = 4 << 20;
  options.max_file_opening_threads = 1;
  options.max_open_files = kMaxOpenFiles;
  return options;
}

rocksdb::Status open_rocksdb(const rocksdb::Options& options, const std::string& folder,
                             std::unique_ptr<rocksdb::DB>& db, bool is_read_only) {
  const auto open_into = [&](auto* opened) {
    return is_read_only ? rocksdb::DB::OpenForReadOnly(options, folder, opened)
                        : rocksdb::DB::Open(options, folder, opened);
  };
#if ROCKSDB_MAJOR >= 10
  return open_into(&db);
#else
  rocksdb::DB* opened = nullptr;
  auto status = open_into(&opened);
  db.reset(opened);
  return status;
#endif
}

}  // namespace hivekad::storage
