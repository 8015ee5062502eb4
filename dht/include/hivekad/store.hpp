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

/// Where a record comes from, which decides how a tie in expirations is handled.
enum class Arrival {
  write,   ///< From its writer. A tie with a different value is refused.
  repair,  ///< From another replica. Ties are broken, so that replicas end up equal.
};

struct PutOptions {
  Arrival arrival = Arrival::write;
  /// The peer whose quota the records count against. If empty, no writer's quota applies.
  PeerId writer;
};

/// One writer's records, for Store::put_all.
struct PutBatch {
  std::span<const Record> records;
  PutOptions options;
};

struct ReadOptions {
  /// To continue, give the Record::subkey of the previous page's last record. Empty starts the key.
  std::string_view after;
  /// A page ends once its subkeys and values reach this size. It has at least one record.
  std::size_t page_bytes = std::numeric_limits<std::size_t>::max();
  /// A page also ends once it has this many records.
  std::size_t page_records = std::numeric_limits<std::size_t>::max();
  /// If not empty, this is a Record::subkey, and all other subkeys are left out of the page.
  std::string_view subkey;
  /// If not empty, this is a Record::subkey, and the subkeys up to and including it are left out.
  /// Unlike `after`, it keeps the plain record.
  std::string_view start;
};

/// The unexpired records of one key, removals included. The plain record, if any, is first, and
/// subkeys follow in a fixed order. If both are present, the key is a dictionary and the plain
/// record is only a floor: unsigned subkeys that expire no later than it are refused.
struct Page {
  std::vector<Record> records;
  bool more = false;
};

struct StoreUsage {
  /// Both counts include expired records until they are reclaimed.
  std::uint64_t records = 0;
  std::uint64_t bytes = 0;
  /// The current limit on `bytes`.
  std::uint64_t max_bytes = 0;
};

/// Where a node keeps its records. <hivekad/storage.hpp> opens one. A store has no clock, so
/// callers pass the time. Only one thread may use it at a time, except that with a disk store one
/// thread may write (put, reclaim, erase) while another makes the other calls. Damaged data is
/// reported as `malformed`, and never as absent.
class Store {
 public:
  virtual ~Store() = default;

  /// Merges the records into the store in order, and returns a receipt for each. Those reported as
  /// `stored` have been written in one atomic batch, and survive a crash of the process.
  std::vector<Receipt> put(std::span<const Record> records, UnixTime now,
                           const PutOptions& options = {}) {
    const PutBatch batch{records, options};
    return put_all({&batch, 1}, now);
  }

  /// Like put() for each batch in turn, but all batches share one write and one wait for the disk.
  virtual std::vector<Receipt> put_all(std::span<const PutBatch> batches, UnixTime now) = 0;

  /// Whether a write of that size is expected to return in microseconds, without waiting for a
  /// disk.
  virtual bool is_quick(std::size_t bytes) const = 0;

  virtual Result<Page> read(const Id& key, UnixTime now, const ReadOptions& options = {}) = 0;

  /// Returns up to `limit` keys in ascending order, starting at `from`. A key whose records have
  /// expired may be listed until they are reclaimed.
  virtual Result<std::vector<Id>> keys(const Id& from, std::size_t limit) = 0;

  /// Frees the space of up to `limit` expired records, and returns how many it freed.
  virtual Result<std::size_t> reclaim(UnixTime now, std::size_t limit) = 0;

  /// Deletes up to `limit` records of these keys, and returns how many of the keys are wholly gone.
  /// Unlike a removal this leaves no tombstone, so other holders may send the records again.
  virtual Result<std::size_t> erase(std::span<const Id> keys, std::size_t limit) = 0;

  /// Returns the problems since the last call that no other method has reported: records that were
  /// lost before opening, and the database's own warnings. `malformed` means lasting damage.
  virtual std::vector<Error> take_warnings() = 0;

  virtual StoreUsage usage() const = 0;

  /// The node id is chosen at random when the store is created. Stock hivemind peers hand records
  /// over only to an id that they have not seen, so a node that lost its records needs a new id.
  virtual const Id& node_id() const = 0;

  /// Records which peer owns this store. A store that was copied from another peer gets a new node
  /// id, since two nodes cannot share one. If `is_new_identity` is true, a store that has records
  /// but no recorded peer also gets one.
  virtual void bind_to(const PeerId& owner, bool is_new_identity) = 0;
};

}  // namespace hivekad
