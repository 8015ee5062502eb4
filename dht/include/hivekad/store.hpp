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

struct ReadOptions {
  /// Goes on after this subkey field: the last one of the page before. Empty starts a key.
  std::string_view after;
  /// A page ends once its subkeys and values reach this size. It has one record at least.
  std::size_t page_bytes = std::numeric_limits<std::size_t>::max();
  /// Or once it has this many records.
  std::size_t page_records = std::numeric_limits<std::size_t>::max();
};

/// Live records of one key. The plain one, if any, is first; subkeys follow in a fixed order.
/// Where both are present the key is a dictionary, and the plain record is only a floor: no
/// subkey that expires before it can come back.
struct Page {
  std::vector<Record> records;
  bool more = false;
};

struct StoreUsage {
  /// Both include expired records until they are reclaimed.
  std::uint64_t records = 0;
  std::uint64_t bytes = 0;
};

/// Where a node keeps records; <hivekad/storage.hpp> opens one. It has no clock of its own, and
/// is for one thread at a time.
class Store {
 public:
  virtual ~Store() = default;

  /// Merges the records in order, and gives a receipt for each. What it reports as stored has
  /// been written, in one atomic batch, and survives the death of the process.
  virtual std::vector<Receipt> put(std::span<const Record> records, UnixTime now,
                                   const PutOptions& options = {}) = 0;

  virtual Result<Page> read(const Id& key, UnixTime now, const ReadOptions& options = {}) = 0;

  /// Up to `limit` keys in ascending order, starting at `from`. A key whose records have expired
  /// may be listed until they are reclaimed.
  virtual Result<std::vector<Id>> keys(const Id& from, std::size_t limit) = 0;

  /// Frees the space of up to `limit` expired records, and says how many there were.
  virtual Result<std::size_t> reclaim(UnixTime now, std::size_t limit) = 0;

  virtual StoreUsage usage() const = 0;

  /// Random, and made with the store: stock peers hand records over only to an id that they have
  /// not seen, so a node that lost its records must get a new one.
  virtual const Id& node_id() const = 0;
};

}  // namespace hivekad
