// Salvage needs no manifest and no order among the files, since records only ever merge: one that
// had been erased has expired, loses to a later one, or is a copy that does no harm.

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <hivekad/errors.hpp>
#include <hivekad/storage.hpp>
#include <hivekad/text.hpp>

#include "core/crypto.hpp"
#include "dht/messages.hpp"
#include "storage/database.hpp"
#include "storage/format.hpp"
#include "storage/salvage_files.hpp"

namespace hivekad {
namespace {

namespace fs = std::filesystem;

/// Merges the rows that are found into a new store.
class Collector {
 public:
  explicit Collector(const fs::path& folder)
      : store_(open_disk_store(folder, StoreOptions::unbounded()).value()) {}

  void take(std::string_view row, std::string_view content) {
    if (row == storage::kNodeIdRow || row == storage::kOwnerRow)
      identity_[std::string(row)] = content;
    if (!row.starts_with('r') && !row.starts_with('v')) return;
    const storage::RecordView view = storage::decode_record(content);
    if (view.is_apart) return;
    const auto writer = PeerId::from_bytes(view.writer);
    records_.push_back(view.to_record(storage::key_of_record_row(row)));
    writers_.push_back(writer ? *writer : PeerId());
    bytes_ += content.size();
    if (bytes_ >= dht::kBatchBytes) write();
  }

  /// Closes the store, and says how many records it has.
  std::uint64_t finish(const fs::path& folder) {
    write();
    const std::uint64_t records = store_->usage().records;
    store_.reset();
    storage::Database database(storage::Folder::for_writing(folder).value(), {.sync = true});
    rocksdb::WriteBatch batch;
    for (const auto& [row, content] : identity_) storage::check(batch.Put(row, content), row);
    database.write(batch, records);
    return records;
  }

 private:
  void write() {
    std::vector<PutBatch> batches;
    batches.reserve(records_.size());
    for (std::size_t i = 0; i < records_.size(); ++i) {
      batches.push_back({{&records_[i], 1}, {Arrival::repair, writers_[i]}});
    }
    for (const Receipt& receipt : store_->put_all(batches, unix_now())) {
      if (dht::is_temporary(receipt)) throw Exception({ErrorCode::local_failure, receipt.detail});
    }
    records_.clear();
    writers_.clear();
    bytes_ = 0;
  }

  std::unique_ptr<Store> store_;
  std::map<std::string, std::string> identity_;
  std::vector<Record> records_;
  std::vector<PeerId> writers_;
  std::size_t bytes_ = 0;
};

/// Subfolders count, since a salvage that was interrupted may have left files in one. They come
/// first, and then the oldest, so that the latest node id is the one that stays.
std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry :
       fs::recursive_directory_iterator(folder, fs::directory_options::skip_permission_denied)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::sort(files, {}, [&](const fs::path& file) {
    return std::pair(file.parent_path() == folder, file.filename());
  });
  return files;
}

bool read_file_into(Collector& collector, const fs::path& file, const fs::path& scratch) {
  const auto take = std::bind_front(&Collector::take, &collector);
  if (file.extension() == ".blob") return storage::read_blob_file(file, take);
  if (file.extension() == ".log") return storage::read_log_file(file, scratch, take);
  return file.extension() != ".sst" ||
         storage::read_table_file(file, storage::kNodeIdRow, storage::kRecordRowsEnd, take);
}

/// A folder without CURRENT does not open, so that goes first or last, and no mix of files ever
/// does.
void move_database(const fs::path& from, const fs::path& to, bool is_current_first) {
  std::vector<fs::path> names;
  for (const auto& entry : fs::directory_iterator(from)) {
    const fs::path name = entry.path().filename();
    if (entry.is_regular_file() && name != "HIVEKAD" && name.string()[0] != '.')
      names.push_back(name);
  }
  std::ranges::stable_partition(
      names, [&](const fs::path& name) { return (name == "CURRENT") == is_current_first; });
  for (const fs::path& name : names) fs::rename(from / name, to / name);
}

Salvage salvage(storage::Folder folder) {
  const fs::path& path = folder.path();
  const std::vector<fs::path> files = files_in(path);
  const std::string stamp = fmt::format("{:.0f}-{:04x}", unix_now(), random_u64() & 0xffff);
  const fs::path work = path / (".salvage-" + stamp);
  Salvage outcome{.old_files = path / ("damaged-" + stamp)};
  try {
    Collector collector(work / "store");
    for (const fs::path& file : files) {
      if (!read_file_into(collector, file, work / "log") && file.parent_path() == path) {
        outcome.damaged_files.push_back(file.filename());
      }
    }
    outcome.records = collector.finish(work / "store");
  } catch (const std::runtime_error&) {
    fs::remove_all(work);
    throw;
  }
  folder.mark_complete().value();
  fs::create_directory(outcome.old_files);
  move_database(path, outcome.old_files, true);
  move_database(work / "store", path, false);
  fs::remove_all(work);
  return outcome;
}

}  // namespace

Result<Salvage> salvage_disk_store(const fs::path& folder) try {
  // For reading first, which makes no store where there is none.
  storage::Folder::for_reading(folder).value();
  return salvage(storage::Folder::for_writing(folder).value());
} catch (const std::runtime_error& failure) {
  return fail(ErrorCode::local_failure, "{}: {}", printable(folder.string()),
              printable(failure.what()));
}

}  // namespace hivekad
