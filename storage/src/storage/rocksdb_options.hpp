#pragma once

#include <cstddef>

#include <rocksdb/options.h>

#include <hivekad/storage.hpp>

namespace hivekad::storage {

/// There are at most two write buffers, which bounds the log that a restart has to replay.
inline constexpr std::size_t kWriteBufferBytes = 8 << 20;

rocksdb::Options rocksdb_options(const StoreOptions& store);

}  // namespace hivekad::storage
