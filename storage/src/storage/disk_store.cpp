#include <algorithm>
#include <atomic>
#include <chrono>
#include <map>
#include <utility>
#include <vector>

#include <hivekad/errors.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/text.hpp>

#include "storage/database.hpp"
#include "storage/format.hpp"
#include "storage/rows.hpp"

namespace hivekad {
namespace storage {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A write of up to this size only copies into the page cache, as long as the disk keeps up.
constexpr std::size_t kMaxQuickBytes = 64 << 10;
/// After a larger one, or one that took this long, none counts as quick for a while.
constexpr Duration kSlowWrite = 20ms;
constexpr Duration kCautionAfterSlowWrite = 5s;

/// Less garbage than this is not worth a compaction, unless the disk is full.
constexpr std::uint64_t kMinGarbageBytes = 1 << 20;
/// RocksDB rewrites a larger store in parts of about this size.
constexpr std::uint64_t kMostRoomForCompaction = std::uint64_t{4} << 30;
/// Other programs write to the disk too, so the free space is looked up again after this much.
constexpr std::uint64_t kBytesBetweenLooksAtDisk = 1 << 20;

Error explain_in(const std::filesystem::path& folder, const Error& failure) {
  constexpr std::string_view kDamaged = "the store is damaged";
  if (failure.code != ErrorCode::malformed || failure.message.starts_with(kDamaged)) return failure;
  const auto data_dir = folder.filename() == "records" ? folder.parent_path() : folder;
  return fail(ErrorCode::malformed,
              "{}; stop its node, and run `dhttool salvage --data-dir {}`: {}", kDamaged,
              printable(data_dir.string()), failure.message);
}

/// The rows as the database has them.
class DatabaseReader final : public RowReader {
 public:
  DatabaseReader(rocksdb::DB& db, const rocksdb::ReadOptions& options)
      : db_(db), options_(options) {}

  std::optional<std::string_view> get(std::string_view key) override {
    found_.Reset();
    const auto status = db_.Get(options_, db_.DefaultColumnFamily(), key, &found_);
    if (status.IsNotFound()) return std::nullopt;
    check(status, "cannot read the store");
    return found_.ToStringView();
  }

  void scan(std::string_view from, std::string_view to, const Visitor& visit) override {
    // Without the bound, RocksDB would look through erased rows far beyond it.
    const rocksdb::Slice bound(to);
    rocksdb::ReadOptions options = options_;
    options.iterate_upper_bound = &bound;
    const std::unique_ptr<rocksdb::Iterator> row(db_.NewIterator(options));
    for (row->Seek(from); row->Valid(); row->Next()) {
      if (!visit(row->key().ToStringView(), row->value().ToStringView())) return;
    }
    check(row->status(), "cannot read the store");
  }

 private:
  rocksdb::DB& db_;
  const rocksdb::ReadOptions& options_;
  rocksdb::PinnableSlice found_;
};

class DiskRows final : public Rows {
 public:
  DiskRows(Folder folder, const StoreOptions& options) : database_(std::move(folder), options) {}

  std::optional<std::string_view> get(std::string_view key) override {
    if (const auto change = changes_.find(key); change != changes_.end()) return change->second;
    for (const auto& [from, to] : empty_ranges_) {
      if (key >= from && key < to) return std::nullopt;
    }
    return committed().get(key);
  }

  void expect_reads(std::string_view from, std::string_view to) override {
    std::string first_used(to);
    committed().scan(from, to, [&](std::string_view key, std::string_view /*value*/) {
      first_used = key;
      return false;
    });
    empty_ranges_.emplace_back(from, std::move(first_used));
  }

  void scan(std::string_view from, std::string_view to, const Visitor& visit) override {
    auto change = changes_.lower_bound(from);
    bool goes_on = true;
    const auto visit_changes_before = [&](std::string_view key) {
      for (; goes_on && change != changes_.end() && change->first < key; ++change) {
        goes_on = !change->second || visit(change->first, *change->second);
      }
    };
    committed().scan(from, to, [&](std::string_view key, std::string_view value) {
      visit_changes_before(key);
      const bool is_replaced = change != changes_.end() && change->first == key;
      goes_on = goes_on && (is_replaced || visit(key, value));
      return goes_on;
    });
    visit_changes_before(to);
  }

  void begin() override {
    began_ = Clock::now();
    promised_ = 0;
    reader_.reset();
    database_.prepare_to_write();
  }

  void set(std::string key, std::string value) override {
    changes_[std::move(key)] = std::move(value);
  }

  void erase(std::string_view key) override { changes_[std::string(key)].reset(); }

  void commit(std::uint64_t records) override {
    empty_ranges_.clear();
    if (changes_.empty()) return;
    std::size_t bytes = 0;
    for (const auto& [key, value] : changes_)
      bytes += 16 + key.size() + (value ? value->size() : 0);
    rocksdb::WriteBatch batch(bytes);
    for (const auto& [key, value] : std::exchange(changes_, {})) {
      check(value ? batch.Put(key, *value) : batch.Delete(key), "cannot write to the store");
    }
    database_.write(batch, records);
    const auto now = Clock::now();
    if (bytes > 4 * kMaxQuickBytes || now - began_ > kSlowWrite) {
      cautious_until_ = now + kCautionAfterSlowWrite;
    }
  }

  void rollback(const Error& cause) override {
    changes_.clear();
    empty_ranges_.clear();
    // The receipts of a put have only text, which would not show that the damage lasts.
    if (cause.code == ErrorCode::malformed) database_.monitor().warn(cause);
  }

  std::string shortage(std::uint64_t bytes, bool adds) override {
    // It is in the log, and for a while in a table too.
    const std::uint64_t needed = 2 * bytes;
    if (needed > credit_) {
      // Reclaiming has to flush the write buffers, and then write the tables anew.
      const std::uint64_t reserve = database_.write_buffer_bytes() * 5 / 2 +
                                    std::min(database_.table_bytes(), kMostRoomForCompaction);
      const std::uint64_t free_now = database_.folder().space().available;
      const std::uint64_t available = free_now - std::min(free_now, promised_);
      is_short_ = available < reserve + needed;
      if (is_short_) {
        credit_ = 0;
        if (!adds && available >= reserve / 4 * 3 + needed) return {};
        return fmt::format(
            "No space left: the disk has {} bytes free, and {} are kept for reclaiming", available,
            reserve);
      }
      credit_ = std::min(available - reserve, needed + kBytesBetweenLooksAtDisk);
    }
    credit_ -= needed;
    promised_ += needed;
    return {};
  }

  bool compact_if_due(std::uint64_t garbage, std::uint64_t live) override {
    // Rewriting what is left costs no more than writing what went did.
    if (garbage >= std::max(kMinGarbageBytes, live)) return database_.compact(is_short_);
    // On a full disk it is worth more. Overwritten rows are garbage too, which nobody has counted.
    const bool is_due = is_short_ && (garbage >= std::max<std::uint64_t>(live / 16, 1) ||
                                      began_ >= next_blind_compaction_);
    if (!is_due || !database_.compact(true)) return false;
    next_blind_compaction_ = began_ + 10s + 1s * (database_.table_bytes() >> 20);
    return true;
  }

  bool needs_rebuild() const override {
    return !database_.is_read_only() && database_.tally().needs_rebuild();
  }

  void on_rebuilt() override {
    database_.tally().note_rebuild(false);
    const auto usage = get(kUsageRow);
    const std::uint64_t before = database_.tally().progress().records;
    database_.monitor().warn(fail(ErrorCode::local_failure, "the store has kept {} records{}",
                                  usage ? decode_number(*usage) : 0,
                                  before == 0 ? "" : fmt::format(", and had about {}", before)));
  }

  void read_committed(const std::function<void(RowReader&)>& read) override {
    database_.read([&](rocksdb::DB& db, const rocksdb::ReadOptions& options) {
      DatabaseReader reader(db, options);
      read(reader);
    });
  }

  bool is_quick(std::size_t bytes) const override {
    return !database_.syncs() && bytes <= kMaxQuickBytes && !is_short_ && !database_.has_failed() &&
           !database_.monitor().is_busy() && Clock::now() >= cautious_until_.load();
  }

  std::vector<Error> take_warnings() override {
    std::vector<Error> warnings = database_.monitor().take_warnings();
    for (Error& warning : warnings) warning = explain(warning);
    return warnings;
  }

  Error explain(const Error& failure) const override {
    return explain_in(database_.folder().path(), failure);
  }

 private:
  RowReader& committed() {
    if (!reader_) reader_.emplace(database_.db(), latest_);
    return *reader_;
  }

  Database database_;
  const rocksdb::ReadOptions latest_;
  std::optional<DatabaseReader> reader_;
  /// The open batch, with no value for an erased row. RocksDB takes rows faster in order.
  std::map<std::string, std::optional<std::string>, std::less<>> changes_;
  /// The database has no rows in these, so the open batch need not ask it.
  std::vector<std::pair<std::string, std::string>> empty_ranges_;
  Clock::time_point began_ = Clock::now();
  std::atomic<Clock::time_point> cautious_until_;
  /// What may be written before the next look at the disk.
  std::uint64_t credit_ = 0;
  /// The room that the open batch will take, which the disk still shows as free.
  std::uint64_t promised_ = 0;
  std::atomic<bool> is_short_ = false;
  Clock::time_point next_blind_compaction_;
};

}  // namespace
}  // namespace storage

Result<std::unique_ptr<Store>> open_disk_store(const std::filesystem::path& folder,
                                               const StoreOptions& options) {
  using storage::Folder;
  const auto in_folder = [&](std::string_view message) {
    return fail(ErrorCode::local_failure, "{}: {}", printable(folder.string()), message);
  };
  try {
    Folder claimed =
        (options.read_only ? Folder::for_reading(folder) : Folder::for_writing(folder)).value();
    StoreOptions settled = options;
    // Rewriting the files needs room for a second copy.
    settled.max_bytes = options.max_bytes.value_or(
        std::min(StoreOptions::kDefaultDiskBytes, claimed.space().total / 2));
    auto rows = std::make_unique<storage::DiskRows>(std::move(claimed), settled);
    const auto id = Id::from_bytes(rows->get(storage::kNodeIdRow).value_or(""));
    return storage::make_store(std::move(rows), options.read_only && !id ? Id() : id.value(),
                               settled);
  } catch (const Exception& failure) {
    return in_folder(storage::explain_in(folder, {failure.code(), failure.what()}).message);
  } catch (const std::runtime_error& failure) {
    return in_folder(failure.what());
  }
}

}  // namespace hivekad
