#pragma once

#include <memory>

#include <rocksdb/file_system.h>

#include "storage/folder.hpp"

namespace hivekad::storage {

/// A file system in which the folder stays as it is now, whatever its owner appends or deletes. To
/// RocksDB that is a database with no writer, as after a crash, which it can safely open read-only.
/// Its secondary mode would not do: that does not support blob files, and 7.8 crashes on them.
/// Throws Exception.
std::shared_ptr<rocksdb::FileSystem> freeze(const Folder& folder);

}  // namespace hivekad::storage
