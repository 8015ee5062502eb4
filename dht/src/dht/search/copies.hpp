#pragma once

#include <cstddef>
#include <list>
#include <optional>
#include <vector>

#include "dht/messages.hpp"
#include "dht/records/entry.hpp"
#include "dht/records/record_filter.hpp"

namespace hivekad::dht {

/// The records that each holder has sent for one key during a read. Replicas mostly agree, so a
/// page that several holders send is kept, checked and merged only once.
class Copies {
 public:
  struct SharedPage {
    std::vector<Record> records;
    /// For as many of the records as have been checked.
    std::vector<bool> is_valid;
    mutable std::optional<std::uint64_t> digest;
  };

  /// What a holder has said of records that it did not send.
  struct Summary {
    std::uint64_t digest = 0;
    /// The size of the largest page.
    std::size_t page_bytes = 0;
    bool is_complete = false;
  };

  struct Copy {
    Contact holder;
    Phase phase = Phase::filling;
    std::vector<const SharedPage*> pages;
    std::size_t bytes = 0;
    bool is_whole = false;
    std::optional<Error> error;
    std::optional<Summary> summary;
    /// Whether its records are on their way.
    bool is_being_fetched = false;
    /// If not empty, the holder has more of the slice after this position.
    std::string end;

    /// Whether it has records that we know of only by their digest.
    bool is_outstanding() const { return summary && !is_whole && !error; }

    /// The valid ones.
    std::vector<Record> records() const;
    /// Whether a record's absence from this copy proves that no farther node has that record.
    bool is_witness() const { return is_whole && phase == Phase::filled; }
  };

  /// What the holders are asked for. A copy is whole once it has one page of that.
  Slice slice;

  Copy& of(const Contact& holder);
  const Copy* find(const PeerId& peer) const;
  const std::vector<Copy>& all() const { return copies_; }

  void add_page(Copy& copy, std::vector<Record> records);

  /// Makes each outstanding copy whole that has the digest of a whole one.
  void match_summaries();
  /// For an outstanding copy: whether no fetch that is under way is likely to bring its records.
  bool is_worth_fetching(const Copy& copy) const;
  std::vector<Copy*> outstanding();

  /// Passes new records through the filter, and subtracts one from `allowance` for each signature
  /// that it checks. Returns whether all records have been checked.
  bool check(const RecordFilter& filter, UnixTime now, std::size_t& allowance);

  /// Whether no holder has shown any record yet.
  bool are_empty() const;
  /// The position up to which every whole copy is known, or empty if none has more. A record past
  /// it may have been replaced or removed on a holder that has not got that far.
  std::string end() const;

  // These count the records that check() has found valid.

  /// Whether a reader would see anything, and not only removals, or has to read on to know.
  bool has_value(UnixTime now) const;
  /// Whether some holder has sent records, and has got to the last.
  bool has_whole_records() const;
  /// Whether a whole copy has all that any holder has sent.
  bool is_up_to_date(const Copy& copy) const { return copy.pages.size() == pages_.size(); }
  Entry merged() const;
  /// Leaves the pages' records empty.
  Entry take_merged();

 private:
  std::vector<Copy> copies_;
  std::list<SharedPage> pages_;
  bool has_records_ = false;
  bool has_cutoffs_ = false;
};

}  // namespace hivekad::dht
