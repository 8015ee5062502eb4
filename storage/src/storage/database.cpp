#include "storage/database.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <system_error>
#include <utility>

#include <rocksdb/snapshot.h>

#include <hivekad/errors.hpp>

#include "storage/format.hpp"
#include "storage/frozen_files.hpp"
#include "storage/rocksdb_options.hpp"

namespace hivekad::storage {
namespace {

using namespace std::chrono_literals;
using Mode = rocksdb::WALRecoveryMode;

/// RocksDB starts a log at each opening, and deletes the old ones only after it has flushed a
/// write.
void remove_empty_logs(std::vector<std::filesystem::path> logs) {
  // The newest stays, so that a folder never has none.
  if (!logs.empty()) logs.pop_back();
  for (const auto& log : logs) {
    std::error_code error;
    if (std::filesystem::is_empty(log, error)) std::filesystem::remove(log, error);
  }
}

std::uint64_t property(rocksdb::DB& db, const std::string& name) {
  std::uint64_t value = 0;
  db.GetIntProperty(name, &value);
  return value;
}

/// If it fails, the next write fails too and reports why.
void compact_files(rocksdb::DB& db, const Folder& folder, bool is_short_of_room) {
  rocksdb::CompactRangeOptions options;
  options.exclusive_manual_compaction = false;
  if (!db.CompactRange(options, nullptr, nullptr).ok()) return;

  // That has deleted the blob files with nothing live. Others go only by moving what they have,
  // which at three parts of garbage to one adds a third to the bytes that values cost.
  const std::uint64_t total = property(db, rocksdb::DB::Properties::kLiveBlobFileSize);
  const std::uint64_t garbage = property(db, rocksdb::DB::Properties::kLiveBlobFileGarbageSize);
  if (garbage == 0 || garbage < (is_short_of_room ? total / 8 : total / 4 * 3)) return;
  const auto room = static_cast<double>(folder.space().available) / 2;
  const bool fits = static_cast<double>(total - garbage) <= room;
  options.bottommost_level_compaction = rocksdb::BottommostLevelCompaction::kForceOptimized;
  options.blob_garbage_collection_policy = rocksdb::BlobGarbageCollectionPolicy::kForce;
  options.blob_garbage_collection_age_cutoff = fits ? 1 : room / static_cast<double>(total);
  db.CompactRange(options, nullptr, nullptr).PermitUncheckedError();
}

}  // namespace

void check(const rocksdb::Status& status, std::string_view what) {
  if (!status.ok()) throw Exception(error_of(status, what));
}

Database::Database(Folder folder, const StoreOptions& options)
    : folder_(std::move(folder)),
      tally_(folder_.path()),
      monitor_(std::make_shared<Monitor>([this] { tally_.note_manifest(); })),
      options_(rocksdb_options(options, folder_.space().total)),
      is_read_only_(options.read_only) {
  options_.info_log = monitor_;
  options_.listeners = {monitor_};
  write_options_.sync = options.sync;
  if (!folder_.is_new() && !std::filesystem::exists(folder_.path() / "CURRENT")) {
    throw Exception({ErrorCode::malformed, "cannot open the store: its CURRENT file is missing"});
  }
  // Opening it would delete the tables that the lost end had named.
  if (tally_.is_manifest_cut_short()) {
    throw Exception({ErrorCode::malformed, "cannot open the store: its manifest is cut short"});
  }
  if (!is_read_only_) {
    open_to_write();
    return;
  }
  check(open_frozen(), "cannot open the store");
  report_loss(false, false);
}

void Database::open_to_write() {
  const auto logs = folder_.logs();
  remove_empty_logs(logs);
  auto status = open(options_.wal_recovery_mode);
  const bool is_log_damaged = status.IsCorruption() && !logs.empty();
  if (is_log_damaged) {
    const bool was_needed = tally_.needs_rebuild();
    tally_.note_rebuild(true);
    status = open(Mode::kSkipAnyCorruptedRecords);
    // So the damage was elsewhere.
    if (!status.ok()) tally_.note_rebuild(was_needed);
  }
  // RocksDB reports a missing manifest as it does any missing file.
  if (status.IsPathNotFound() && !folder_.is_new()) {
    status = rocksdb::Status::Corruption(status.getState());
  }
  check(status, "cannot open the store");
  if (!folder_.is_new()) report_loss(logs.empty(), is_log_damaged);
  // A young store has its node id only in the log, and may have lost it with that.
  if (std::string id; db_->Get({}, kNodeIdRow, &id).IsNotFound()) {
    check(db_->Put({}, kNodeIdRow, Id::random().bytes()), "cannot make the store");
    check(db_->SyncWAL(), "cannot make the store");
  }
  folder_.mark_complete().value();
  tally_.note_manifest();
}

void Database::report_loss(bool is_log_missing, bool is_log_damaged) {
  const auto& [sequence, records] = tally_.progress();
  const bool is_behind = db_->GetLatestSequenceNumber() < sequence;
  if (!is_behind && !is_log_damaged && (!is_log_missing || sequence != 0)) return;
  std::string usage;
  db_->Get({}, kUsageRow, &usage).PermitUncheckedError();
  const std::uint64_t left = usage.empty() ? 0 : decode_number(usage);
  const char* state = is_log_missing ? "missing" : is_log_damaged ? "damaged" : "cut short";
  // After damage in the middle, only the rebuild can count the records.
  const std::string extent =
      is_log_damaged || sequence == 0
          ? ""
          : fmt::format(": it has {} records, and had about {}", left, records);
  monitor_->warn(fail(ErrorCode::local_failure,
                      "the store's write-ahead log is {}, and the writes in that part are lost{}",
                      state, extent));
  if (!is_read_only_) tally_.note({db_->GetLatestSequenceNumber(), left});
}

rocksdb::Status Database::open(Mode mode) {
  rocksdb::Options options = options_;
  options.create_if_missing = folder_.is_new();
  options.wal_recovery_mode = mode;
  tally_.open();
  monitor_->reset();
  return open_rocksdb(options, folder_.path(), db_);
}

rocksdb::Status Database::open_frozen() {
  frozen_ = rocksdb::NewCompositeEnv(freeze(folder_));
  rocksdb::Options options = options_;
  options.env = frozen_.get();
  return open_rocksdb(options, folder_.path(), db_, /*is_read_only=*/true);
}

rocksdb::DB& Database::db() {
  if (!db_) throw Exception({ErrorCode::local_failure, "the store could not be opened again"});
  return *db_;
}

void Database::read(const std::function<void(rocksdb::DB&, const rocksdb::ReadOptions&)>& work) {
  const std::shared_lock lock(mutex_, std::try_to_lock);
  if (!lock) throw Exception({ErrorCode::local_failure, "the store is being opened again"});
  // A snapshot adds a sixth to a read's time, and is needed only if a write comes between its rows.
  const std::uint64_t sequence = db().GetLatestSequenceNumber();
  try {
    work(*db_, {});
    if (db_->GetLatestSequenceNumber() == sequence) return;
  } catch (const Exception&) {
    if (db_->GetLatestSequenceNumber() == sequence) throw;
  }
  rocksdb::ManagedSnapshot snapshot(&db());
  rocksdb::ReadOptions options;
  options.snapshot = snapshot.snapshot();
  work(*db_, options);
}

/// After a failed write RocksDB refuses all others, and for most causes only opening it again
/// ends that. Until there is room for that, the old handle goes on serving reads.
void Database::prepare_to_write() {
  if (is_read_only_) throw Exception({ErrorCode::local_failure, "the store is open read-only"});
  if (!has_failed_) return;
  folder_.check_room(2 * write_buffer_bytes()).value();
  const std::unique_lock lock(mutex_);
  close();
  remove_empty_logs(folder_.logs());
  const auto status = open(options_.wal_recovery_mode);
  if (!status.ok()) open_frozen().PermitUncheckedError();
  check(status, "cannot write to the store");
  has_failed_ = false;
}

void Database::write(rocksdb::WriteBatch& batch, std::uint64_t records) {
  const auto status = db().Write(write_options_, &batch);
  has_failed_ = !status.ok();
  check(status, "cannot write to the store");
  tally_.note_now_and_then({db_->GetLatestSequenceNumber(), records});
}

bool Database::compact(bool is_short_of_room) {
  if (compaction_.valid() && compaction_.wait_for(0s) != std::future_status::ready) return false;
  compaction_ = std::async(std::launch::async, compact_files, std::ref(db()), std::cref(folder_),
                           is_short_of_room);
  return true;
}

std::uint64_t Database::table_bytes() {
  return property(db(), rocksdb::DB::Properties::kLiveSstFilesSize);
}

void Database::close() {
  tally_.catch_up();
  if (compaction_.valid()) {
    db_->DisableManualCompaction();
    compaction_.get();
  }
  db_.reset();
  frozen_.reset();
}

}  // namespace hivekad::storage
