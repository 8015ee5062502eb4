#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <shared_mutex>

#include <rocksdb/db.h>

#include <hivekad/storage.hpp>

#include "storage/folder.hpp"
#include "storage/monitor.hpp"
#include "storage/tally.hpp"

namespace hivekad::storage {

/// Throws unless the status is ok.
void check(const rocksdb::Status& status, std::string_view what);

/// The RocksDB in a folder, from opening it, whatever state it is in, to closing it. Failures are
/// thrown as Exception. One thread writes, and any may read().
class Database {
 public:
  Database(Folder folder, const StoreOptions& options);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database() { close(); }

  /// For the thread that writes.
  rocksdb::DB& db();
  /// Lends the database and the options for reading it as it is now. `work` may run twice.
  void read(const std::function<void(rocksdb::DB&, const rocksdb::ReadOptions&)>& work);

  /// Throws unless a write may succeed.
  void prepare_to_write();
  /// `records` is how many there are afterwards.
  void write(rocksdb::WriteBatch& batch, std::uint64_t records);
  bool has_failed() const { return has_failed_; }
  bool syncs() const { return write_options_.sync; }
  bool is_read_only() const { return is_read_only_; }

  /// Starts to rewrite the files without what has been erased, unless that is under way.
  bool compact(bool is_short_of_room);

  /// The bytes in table files, which is the most that a compaction needs for its output.
  std::uint64_t table_bytes();
  std::uint64_t write_buffer_bytes() const { return options_.write_buffer_size; }

  const Folder& folder() const { return folder_; }
  Tally& tally() { return tally_; }
  const Tally& tally() const { return tally_; }
  Monitor& monitor() const { return *monitor_; }

 private:
  void open_to_write();
  rocksdb::Status open(rocksdb::WALRecoveryMode mode);
  rocksdb::Status open_frozen();
  void report_loss(bool is_log_missing, bool is_log_damaged);
  void close();

  Folder folder_;
  Tally tally_;
  const std::shared_ptr<Monitor> monitor_;
  rocksdb::Options options_;
  rocksdb::WriteOptions write_options_;
  const bool is_read_only_;
  std::atomic<bool> has_failed_ = false;
  /// Held alone while `db_` is replaced.
  std::shared_mutex mutex_;
  /// Set while the database is open only for reading.
  std::unique_ptr<rocksdb::Env> frozen_;
  std::unique_ptr<rocksdb::DB> db_;
  std::future<void> compaction_;
};

}  // namespace hivekad::storage
