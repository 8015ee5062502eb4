#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <rocksdb/db.h>
#include <rocksdb/options.h>

#include <hivekad/storage.hpp>

namespace hivekad::storage {

/// There are at most two write buffers, which bounds the log that a restart has to replay. They are
/// smaller on a disk of under 256 MiB.
rocksdb::Options rocksdb_options(const StoreOptions& store, std::uint64_t disk_bytes = UINT64_MAX);

/// Opens a database with any release of RocksDB.
rocksdb::Status open_rocksdb(const rocksdb::Options& options, const std::string& folder,
                             std::unique_ptr<rocksdb::DB>& db, bool is_read_only = false);

}  // namespace hivekad::storage
