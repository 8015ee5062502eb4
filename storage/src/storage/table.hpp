#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <hivekad/storage.hpp>

#include "storage/format.hpp"
#include "storage/ledger.hpp"
#include "storage/rows.hpp"

namespace hivekad::storage {

/// Writes records into rows, with the expiry index and the counts kept in step. Changes go into
/// the rows' open batch, and the rows' failures pass through as exceptions.
class Table {
 public:
  Table(Rows& rows, const StoreOptions& options);

  /// May make it quicker to merge these records in the open batch.
  void prepare_for(std::span<const Record> records);
  /// Applies the merge rule and the bounds to a well-formed record.
  Receipt merge(const Record& record, std::string_view slot, const PutOptions& options);
  /// Removes up to `limit` records: expired ones, and then those whose deletion was deferred. A
  /// result below `limit` means that none is left.
  std::size_t reclaim(UnixTime now, std::size_t limit);
  /// As Store::erase.
  std::size_t erase(std::span<const Id> keys, std::size_t limit);

  /// For a store that has lost its counts and indexes: enters up to `limit` record rows in them,
  /// starting at `from`. Gives the row to go on from, if any.
  std::optional<std::string> index(const std::string& from, std::size_t limit);

  StoreUsage usage() const { return ledger_.usage(); }
  /// Any thread may ask.
  bool may_have_subkeys() const { return may_have_dictionaries_; }
  /// The size of what has been erased, or replaced in a blob file, since the last call.
  std::uint64_t take_garbage() { return std::exchange(garbage_, 0); }

  /// Ends a batch's changes.
  void save();
  /// Forgets the changes of a batch that failed.
  void reload();

 private:
  struct Held {
    Held(std::string_view its_row, const RecordView& view);

    std::string row;
    /// Without its value.
    Record record;
    Charge charge;
    bool is_apart;
  };
  /// Enough about a key's subkeys to judge a record without visiting them.
  struct Dictionary {
    std::uint64_t subkeys;
    UnixTime latest_unowned;
    /// Format 1 did not count them.
    std::optional<std::uint64_t> bytes;

    void add(const Record& record, const Charge& charge);
    void subtract(const Charge& charge);
  };

  /// One step of removing the subkeys that a plain value outlasts. Until the last, reads hide them.
  struct DeferredDelete {
    std::vector<Held> subkeys;
    std::size_t visited = 0;
    /// The row to go on from, if any.
    std::optional<std::string> rest;
  };

  /// Removing a subkey takes about 10 us on disk, and other writes are waiting.
  static constexpr std::size_t kMaxDeletesInBatch = 4096;

  /// The record has its value if it expires at `rival`, since only a tie is settled by that.
  std::optional<Held> find(const std::string& row, std::optional<UnixTime> rival = {});
  /// Up to `limit` records, from that row up to `to`.
  std::vector<Held> list(const std::string& from, std::string_view to, std::size_t limit);
  Receipt check_dictionary(const Id& key, Dictionary& dictionary, const Charge& added,
                           const std::optional<Held>& replaced);
  Dictionary find_dictionary(const Id& key);
  void set_dictionary(const Id& key, const Dictionary& dictionary);
  DeferredDelete under_floor(const std::string& from, UnixTime floor, std::size_t limit);
  void apply_deferred_delete(const Id& key, const DeferredDelete& deferred, Dictionary& dictionary);
  std::size_t reclaim_expired(UnixTime now, std::size_t limit);
  std::size_t run_deferred_deletes(std::size_t limit);
  void insert(std::string row, const Record& record, const Charge& charge);
  void enlist(std::string_view row, UnixTime expiration, const Charge& charge);
  /// Leaves the record's own row, which may be about to be overwritten.
  void unlist(const Held& held);
  void remove(const Held& held, Dictionary& dictionary);

  Rows& rows_;
  Ledger ledger_;
  std::uint64_t max_subkeys_;
  std::uint64_t max_key_bytes_;
  /// No expiry row sorts before this, so reclaiming never walks over what it erased before.
  std::string reclaim_from_;
  bool may_have_deferred_deletes_ = true;
  /// Until then, each put and read is spared a look for subkeys.
  std::atomic<bool> may_have_dictionaries_ = false;
  std::size_t delete_allowance_ = kMaxDeletesInBatch;
  std::uint64_t garbage_ = 0;
};

}  // namespace hivekad::storage
