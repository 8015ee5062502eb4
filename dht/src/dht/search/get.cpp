#include "dht/search/get.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "dht/records/entry.hpp"
#include "dht/reentry.hpp"
#include "dht/search/query.hpp"

namespace hivekad::dht {
namespace {

/// More than fit the bytes of one reply.
constexpr std::size_t kMostRecordsInSlice = kBatchBytes / kRecordFramingBytes + 1;
/// Beside a page's items: a floor, and the item that shows whether the page is the last.
constexpr std::size_t kSpareRecords = 2;

/// Reads one slice of each key after another, until the key's page is full or the key has ended. It
/// is owned by the query that it is waiting for.
class PageReader : public std::enable_shared_from_this<PageReader> {
 public:
  PageReader(Queries& queries, std::vector<Id> keys, ReadPlan plan, Duration timeout,
             ReadHandler done)
      : queries_(queries),
        keys_(std::move(keys)),
        plan_(std::move(plan)),
        most_items_(plan_.wanted.limit == 0 ? SIZE_MAX : plan_.wanted.limit),
        began_(queries.context.environment.now()),
        timeout_(timeout),
        outcomes_(keys_.size()),
        done_(std::move(done)) {
    Slice first = plan_.wanted;
    if (first.subkey.empty()) {
      first.limit = std::min(most_items_, kMostRecordsInSlice) + kSpareRecords;
    }
    for (std::size_t index = 0; index < keys_.size(); ++index) due_.push_back({index, first});
  }

  void read_due() {
    // A node without peers answers before read() returns.
    const Reentry reentry(is_reading_);
    if (reentry.is_inner()) return;
    while (!due_.empty()) read_slices(std::exchange(due_, {}));
  }

 private:
  /// A key whose page is not complete.
  struct Cursor {
    std::size_t index;
    Slice next;
    /// What the key reads as if it turns out to have no subkeys.
    std::optional<Record> plain;
  };

  void read_slices(std::vector<Cursor> cursors) {
    std::vector<Id> keys;
    plan_.slices.clear();
    for (const Cursor& cursor : cursors) {
      keys.push_back(keys_[cursor.index]);
      plan_.slices.push_back(cursor.next);
    }
    auto on_read = [self = shared_from_this(),
                    cursors = std::move(cursors)](std::vector<ReadOutcome> found) mutable {
      for (std::size_t i = 0; i < cursors.size(); ++i) {
        self->take(std::move(cursors[i]), std::move(found[i]));
      }
      self->due_.empty() ? self->done_(std::move(self->outcomes_)) : self->read_due();
    };
    const Duration spent = queries_.context.environment.now() - began_;
    read(queries_, std::move(keys), plan_, std::max(timeout_ - spent, Duration()),
         std::move(on_read));
  }

  void take(Cursor cursor, ReadOutcome found) {
    ReadOutcome& page = outcomes_[cursor.index];
    if (found.error && found.error->code != ErrorCode::not_found) {
      page = std::move(found);
      return;
    }
    page.time = found.time;
    page.local_only = page.local_only && found.local_only;
    for (Record& record : found.records) {
      if (hides_plain_value(record, found.time)) cursor.plain.reset();
      if (record.ends() <= found.time) continue;
      if (!record.is_plain()) {
        page.records.push_back(std::move(record));
      } else if (cursor.next.is_from_first()) {
        cursor.plain = std::move(record);
      }
    }
    // Items of earlier slices may have ended since.
    if (page.records.size() > most_items_) keep_visible(page.records, page.time);
    if (page.records.size() > most_items_ || found.end.empty()) return finish(std::move(cursor));
    cursor.next.start = std::move(found.end);
    // Doubling gets past a long run of removals in a few reads.
    cursor.next.limit = std::min(2 * cursor.next.limit, kMostRecordsInSlice);
    due_.push_back(std::move(cursor));
  }

  void finish(Cursor cursor) {
    ReadOutcome& page = outcomes_[cursor.index];
    if (page.records.empty() && cursor.plain) page.records.push_back(std::move(*cursor.plain));
    keep_visible(page.records, page.time);
    if (page.records.empty()) page.error = no_such_record();
    if (page.records.size() <= most_items_) return;
    page.records.resize(most_items_);
    page.end = page.records.back().subkey;
  }

  Queries& queries_;
  const std::vector<Id> keys_;
  ReadPlan plan_;
  const std::size_t most_items_;
  const Instant began_;
  const Duration timeout_;
  std::vector<Cursor> due_;
  bool is_reading_ = false;
  std::vector<ReadOutcome> outcomes_;
  ReadHandler done_;
};

}  // namespace

void get(Queries& queries, std::vector<Id> keys, const ReadPlan& plan, Duration timeout,
         ReadHandler done) {
  if (plan.wanted.is_whole() || keys.empty()) {
    return read(queries, std::move(keys), plan, timeout, std::move(done));
  }
  std::make_shared<PageReader>(queries, std::move(keys), plan, timeout, std::move(done))
      ->read_due();
}

}  // namespace hivekad::dht
