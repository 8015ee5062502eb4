#pragma once

#include <cstdint>

#include <rocksdb/options.h>

#include <hivekad/storage.hpp>

namespace hivekad::storage {

/// There are at most two write buffers, which bounds the log that a restart has to replay. They are
/// smaller on a disk of under 256 MiB.
rocksdb::Options rocksdb_options(const StoreOptions& store, std::uint64_t disk_bytes = UINT64_MAX);

}  // namespace hivekad::storage
