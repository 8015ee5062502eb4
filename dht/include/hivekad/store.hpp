#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include <hivekad/peer_id.hpp>
#include <hivekad/record.hpp>
#include <hivekad/result.hpp>

namespace hivekad {

/// Why a record comes to a holder.
enum class Arrival {
  write,   ///< From its writer, who is refused unless the record wins outright.
  repair,  ///< From another replica. Ties are broken, so that replicas end up equal.
};

struct PutOptions {
  Arrival arrival = Arrival::write;
  /// Whose quota the records count against. Nobody's, if empty.
  PeerId writer;
};

/// One writer's records, for Store::put_all.
struct PutBatch {
  std::span<const Record> records;
  PutOptions options;
};

struct ReadOptions {
  /// Goes on after this subkey field: the last one of the page before. Empty starts a key.
  std::string_view after;
  /// A page ends once its subkeys and values reach this size. It has one record at least.
  std::size_t page_bytes = std::numeric_limits<std::size_t>::max();
  /// Or once it has this many records.
  std::size_t page_records = std::numeric_limits<std::size_t>::max();
  /// Unless this is empty, the page has no subkey but the one with this field.
  std::string_view subkey;
};

/// The unexpired records of one key, removals included. The plain one, if any, is first; subkeys
/// follow in a fixed order. Where both are present the key is a dictionary, and the plain record is
/// only a floor: no subkey that expires before it can come back.
struct Page {
  std::vector<Record> records;
  bool more = false;
};

struct StoreUsage {
  /// Both include expired records until they are reclaimed.
  std::uint64_t records = 0;
  std::uint64_t bytes = 0;
  /// The bound on `bytes` that is in force.
  std::uint64_t max_bytes = 0;
};

/// Where a node keeps records; <hivekad/storage.hpp> opens one. It has no clock of its own, and
/// is for one thread at a time. On disk, one thread may also write (put, reclaim, erase) while
/// another makes the other calls. Data that is damaged gives `malformed`, and is never absent.
class Store {
 public:
  virtual ~Store() = default;

  /// Merges the records in order, and gives a receipt for each. What it reports as stored has
  /// been written, in one atomic batch, and survives the death of the process.
  std::vector<Receipt> put(std::span<const Record> records, UnixTime now,
                           const PutOptions& options = {}) {
    const PutBatch batch{records, options};
    return put_all({&batch, 1}, now);
  }

  /// As put() for each batch in turn, with one write and one wait for the disk in all.
  virtual std::vector<Receipt> put_all(std::span<const PutBatch> batches, UnixTime now) = 0;

  /// Whether a write of that size is expected to return in microseconds, without waiting for a
  /// disk.
  virtual bool is_quick(std::size_t bytes) const = 0;

  virtual Result<Page> read(const Id& key, UnixTime now, const ReadOptions& options = {}) = 0;

  /// Up to `limit` keys in ascending order, starting at `from`. A key whose records have expired
  /// may be listed until they are reclaimed.
  virtual Result<std::vector<Id>> keys(const Id& from, std::size_t limit) = 0;

  /// Frees the space of up to `limit` expired records, and says how many there were.
  virtual Result<std::size_t> reclaim(UnixTime now, std::size_t limit) = 0;

  /// Forgets up to `limit` records of these keys, and says how many of the keys are wholly gone.
  /// Unlike a removal it leaves no trace, so other holders may send the records again.
  virtual Result<std::size_t> erase(std::span<const Id> keys, std::size_t limit) = 0;

  /// What has gone wrong since the last call, and no other call has reported: records that were
  /// lost before opening, and the database's own warnings. `malformed` means lasting damage.
  virtual std::vector<Error> take_warnings() = 0;

  virtual StoreUsage usage() const = 0;

  /// Random, and made with the store: stock peers hand records over only to an id that they have
  /// not seen, so a node that lost its records must get a new one.
  virtual const Id& node_id() const = 0;

  /// Notes whose store this is. A copy of another node's gets a new node id, since two nodes cannot
  /// share one. So does a store with no owner on record, if the identity has just been made.
  virtual void bind_to(const PeerId& owner, bool is_new_identity) = 0;
};

}  // namespace hivekad
