#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/storage.hpp>

#include "storage/ledger.hpp"
#include "storage/rows.hpp"

namespace hivekad::storage {

/// Records laid out in rows, with the expiry index and the counts kept in step. Changes go into
/// the rows' open batch, and the rows' failures pass through as exceptions.
class Table {
 public:
  Table(Rows& rows, const StoreOptions& options);

  /// Applies the merge rule and the bounds to a well-formed record.
  Receipt merge(const Record& record, std::string_view slot, const PutOptions& options);
  std::size_t reclaim(UnixTime now, std::size_t limit);

  /// Starts after that slot, or at the beginning.
  Page read(const Id& key, UnixTime now, const std::optional<std::string>& after_slot,
            const ReadOptions& options);
  std::vector<Id> keys(const Id& from, std::size_t limit);
  StoreUsage usage() const { return ledger_.usage(); }

  /// Ends a batch's changes.
  void save() { ledger_.save(); }
  /// Forgets the changes of a batch that failed.
  void reload();

 private:
  struct Held {
    std::string row;
    Record record;
    Charge charge;
  };
  /// Enough about a key's subkeys to judge a record without visiting them.
  struct Dictionary {
    std::uint64_t subkeys;
    UnixTime latest_unowned;
  };

  std::optional<Held> find(const std::string& row);
  Dictionary find_dictionary(const Id& key);
  void set_dictionary(const Id& key, const Dictionary& dictionary);
  std::vector<Held> under_floor(const Id& key, UnixTime floor);
  void insert(std::string row, const Record& record, const Charge& charge);
  /// Leaves the record's own row, which may be about to be overwritten.
  void unlist(const Held& held);

  Rows& rows_;
  Ledger ledger_;
  std::uint64_t max_subkeys_;
  /// No expiry row sorts before this, so reclaiming never walks over what it erased before.
  std::string reclaim_from_;
};

}  // namespace hivekad::storage
