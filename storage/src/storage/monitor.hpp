#pragma once

#include <atomic>
#include <cstdarg>
#include <functional>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include <rocksdb/env.h>
#include <rocksdb/listener.h>

#include <hivekad/result.hpp>

namespace hivekad::storage {

/// `malformed` for damage, and otherwise `local_failure`.
Error error_of(const rocksdb::Status& status, std::string_view what);

/// Hears RocksDB's warnings and follows its background work, from any of its threads. It takes the
/// place of RocksDB's own log, which would grow, and would need room on a full disk.
class Monitor final : public rocksdb::Logger, public rocksdb::EventListener {
 public:
  explicit Monitor(std::function<void()> on_files_changed)
      : Logger(rocksdb::WARN_LEVEL), on_files_changed_(std::move(on_files_changed)) {}

  void warn(Error warning);
  std::vector<Error> take_warnings();

  /// Whether the disk is at work, or writes are being held back.
  bool is_busy() const { return is_flushing_ || compactions_ > 0 || is_stalled_; }
  /// For a database that is about to be opened.
  void reset();

  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
  void Logv(rocksdb::InfoLogLevel level, const char* format, va_list arguments) override;

  void OnMemTableSealed(const rocksdb::MemTableInfo& /*info*/) override { is_flushing_ = true; }
  void OnFlushCompleted(rocksdb::DB* db, const rocksdb::FlushJobInfo& info) override;
  void OnCompactionBegin(rocksdb::DB* db, const rocksdb::CompactionJobInfo& info) override;
  void OnCompactionCompleted(rocksdb::DB* db, const rocksdb::CompactionJobInfo& info) override;
  void OnStallConditionsChanged(const rocksdb::WriteStallInfo& info) override;
  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* status) override;

 private:
  const std::function<void()> on_files_changed_;
  std::mutex mutex_;
  std::vector<Error> warnings_;
  std::atomic<bool> is_flushing_ = false;
  std::atomic<int> compactions_ = 0;
  std::atomic<bool> is_stalled_ = false;
};

}  // namespace hivekad::storage
