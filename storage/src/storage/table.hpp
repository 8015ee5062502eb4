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
  /// Removes expired records, and then buried ones. Below `limit`, there is nothing left to do.
  std::size_t reclaim(UnixTime now, std::size_t limit);

  /// Starts after that slot, or at the beginning.
  Page read(const Id& key, UnixTime now, const std::optional<std::string>& after_slot,
            const ReadOptions& options);
  std::vector<Id> keys(const Id& from, std::size_t limit);
  StoreUsage usage() const { return ledger_.usage(); }

  /// Ends a batch's changes.
  void save();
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

  /// One step of removing the subkeys that a plain value outlasts. Until the last, reads hide them.
  struct Burial {
    std::vector<Held> subkeys;
    std::size_t visited = 0;
    /// The row to go on from, if any.
    std::optional<std::string> rest;
  };

  /// Removing a subkey takes about 10 us on disk, and the store's thread serves a whole node.
  static constexpr std::size_t kMaxBuriedInBatch = 4096;

  std::optional<Held> find(const std::string& row);
  Dictionary find_dictionary(const Id& key);
  void set_dictionary(const Id& key, const Dictionary& dictionary);
  UnixTime floor_of(const Id& key);
  Burial under_floor(const std::string& from, UnixTime floor, std::size_t limit);
  void bury(const Id& key, const Burial& burial, Dictionary& dictionary);
  std::size_t reclaim_expired(UnixTime now, std::size_t limit);
  std::size_t reclaim_buried(std::size_t limit);
  void insert(std::string row, const Record& record, const Charge& charge);
  /// Leaves the record's own row, which may be about to be overwritten.
  void unlist(const Held& held);

  Rows& rows_;
  Ledger ledger_;
  std::uint64_t max_subkeys_;
  /// No expiry row sorts before this, so reclaiming never walks over what it erased before.
  std::string reclaim_from_;
  bool may_have_burials_ = true;
  /// Until then, each put and read is spared a look for subkeys.
  bool may_have_dictionaries_ = false;
  std::size_t burial_allowance_ = kMaxBuriedInBatch;
};

}  // namespace hivekad::storage
