#include "storage/rocksdb_options.hpp"

#include <cstdarg>

#include <rocksdb/cache.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/slice_transform.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/table_properties_collectors.h>

namespace hivekad::storage {
namespace {

/// Leaves most of the usual 1,024 descriptors to connections.
constexpr int kMaxOpenFiles = 128;

/// RocksDB's own log would grow, and would need room on a full disk. Its errors reach us anyway.
class NoLog final : public rocksdb::Logger {
 public:
  NoLog() : Logger(rocksdb::HEADER_LEVEL) {}
  void Logv(const char*, va_list) override {}
  void Logv(rocksdb::InfoLogLevel, const char*, va_list) override {}
};

}  // namespace

rocksdb::Options rocksdb_options(const StoreOptions& store) {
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
  // Most rows go in right beside the last one of their kind: totals, and expirations.
  options.memtable_insert_with_hint_prefix_extractor.reset(rocksdb::NewFixedPrefixTransform(1));
  options.allow_concurrent_memtable_write = false;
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

}  // namespace hivekad::storage
