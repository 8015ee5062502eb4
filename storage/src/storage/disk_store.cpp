#include <chrono>
#include <future>
#include <map>
#include <utility>

#include <rocksdb/db.h>
#include <rocksdb/wal_filter.h>

#include <hivekad/storage.hpp>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "storage/folder.hpp"
#include "storage/format.hpp"
#include "storage/rocksdb_options.hpp"
#include "storage/rows.hpp"

namespace hivekad {
namespace storage {
namespace {

/// A reader starts again if the owner of the folder moves files meanwhile, this many times.
constexpr int kReadOnlyAttempts = 50;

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

void check(const rocksdb::Status& status, std::string_view what) {
  if (status.ok()) return;
  throw Exception(fail(ErrorCode::local_failure, "{}: {}", what, printable(status.ToString())));
}

class DiskRows final : public Rows {
 public:
  DiskRows(Folder folder, const StoreOptions& options)
      : folder_(std::move(folder)),
        options_(rocksdb_options(options)),
        read_only_(options.read_only) {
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
    if (const auto change = changes_.find(key); change != changes_.end()) return change->second;
    found_.Reset();
    const auto status = db().Get({}, db().DefaultColumnFamily(), key, &found_);
    if (status.IsNotFound()) return std::nullopt;
    check(status, "cannot read the store");
    return found_.ToStringView();
  }

  void scan(std::string_view from, std::string_view to, const Visitor& visit) override {
    // Without the bound, RocksDB would look through erased rows far beyond it.
    const rocksdb::Slice bound(to);
    rocksdb::ReadOptions options;
    options.iterate_upper_bound = &bound;
    const std::unique_ptr<rocksdb::Iterator> row(db().NewIterator(options));
    row->Seek(from);
    for (auto change = changes_.lower_bound(from);;) {
      check(row->status(), "cannot read the store");
      const std::string_view key = row->Valid() ? row->key().ToStringView() : to;
      bool is_replaced = false;
      for (; change != changes_.end() && change->first <= key && change->first < to; ++change) {
        if (change->second && !visit(change->first, *change->second)) return;
        is_replaced = change->first == key;
      }
      if (key >= to || (!is_replaced && !visit(key, row->value().ToStringView()))) return;
      row->Next();
    }
  }

  void begin() override {
    if (read_only_) throw Exception({ErrorCode::local_failure, "the store is open read-only"});
    if (write_failed_) recover();
  }

  void set(std::string key, std::string value) override {
    changes_[std::move(key)] = std::move(value);
  }

  void erase(std::string_view key) override { changes_[std::string(key)].reset(); }

  void commit() override {
    if (changes_.empty()) return;
    rocksdb::WriteBatch batch;
    for (const auto& [key, value] : std::exchange(changes_, {})) {
      check(value ? batch.Put(key, *value) : batch.Delete(key), "cannot write to the store");
    }
    const auto status = db().Write(write_options_, &batch);
    write_failed_ = !status.ok();
    check(status, "cannot write to the store");
  }

  void rollback() override { changes_.clear(); }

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
  /// The open batch, with no value for an erased row. RocksDB takes rows faster in order.
  std::map<std::string, std::optional<std::string>, std::less<>> changes_;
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
