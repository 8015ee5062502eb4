#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <hivekad/record.hpp>
#include <hivekad/store.hpp>

#include "dht/records/slice.hpp"
#include "routing/contact.hpp"
#include "routing/distance.hpp"

// What nodes say to each other, whichever dialect carries it.

namespace hivekad::dht {

/// The most keys or records that we put in one request.
inline constexpr std::size_t kBatchKeys = 256;
/// A batch or a page is cut once it has this many bytes, so that it does not hold up the small
/// messages behind it for long.
inline constexpr std::size_t kBatchBytes = 1 << 20;
/// A request or reply of this size is bulk. It is timed by its progress, and small ones pass it.
inline constexpr std::size_t kBulkBytes = 16 << 10;
/// Records of this size are worth a further round trip, if that keeps a copy off a slow link.
inline constexpr std::size_t kLargeRecordBytes = 4 << 10;
/// The most that StoreOptions::max_key_bytes may be. Every node reads a key of this size.
inline constexpr std::size_t kLargestKeyBytes = 1 << 30;

/// How far a holder's answers can be trusted. The numbers are on the wire, so they never change.
enum class Phase {
  /// It has been sent the records that it should hold, so it can testify that a key is absent.
  filled = 0,
  /// It has joined or restarted, and its neighbours may still have records for it.
  filling = 1,
  /// It is handing its records over. It answers reads, and takes no records.
  leaving = 2,
};

/// The revision of the native dialect that has cutoffs, phases and fill tickets.
inline constexpr unsigned kRevision = 1;

struct Sender {
  /// Empty from a node that holds no records, which must stay out of routing tables.
  std::optional<Id> node_id;
  /// Random for each start of the node, or 0 if the dialect has no such thing.
  std::uint64_t boot = 0;
  /// 0 from stock peers and from our first release.
  unsigned revision = 0;
  Phase phase = Phase::filled;
};

/// Names one of a holder's sweeps over its keys. 0 is none.
using FillTicket = std::uint64_t;

struct Ping {
  /// Asks to be sent the records that we should hold: 0 at first, and then the ticket of the reply.
  std::optional<FillTicket> fill;
};

struct Pong {
  /// 0 if the peer did not say.
  UnixTime clock = 0;
  /// What to ask again with. 0 once all the records have been sent.
  FillTicket fill = 0;
};

using WatchId = std::uint64_t;

/// Asks a holder for a Notification whenever it stores something under a key.
struct Subscription {
  /// Chosen by the watcher.
  WatchId watch = 0;
  /// If above zero, the holder sends just one notification, with the whole key, once the key has
  /// that many subkeys.
  std::size_t min_subkeys = 0;
  /// How long the subscription lasts. Zero ends it.
  Duration lease{};
};

/// The one message that a holder sends unasked.
struct Notification {
  WatchId watch = 0;
  std::vector<Record> records;
  /// There was too much to send. The subscription is over, and the watcher should read the key.
  bool is_overflow = false;
};

/// Stands for the contacts that a reply would name for all the keys of a request. If the asker
/// knows just those, as it mostly does in a lookup's last step, the reply leaves them out. 0 is
/// none.
using ContactsDigest = std::uint64_t;

/// A ContactsDigest is the sum of these.
inline ContactsDigest digest_of(const Id& key, const Contact& contact) {
  return distance_word<1>(key, contact.id);
}

struct Find {
  /// The numbers travel between nodes, so they never change.
  enum class Want { contacts = 0, records = 1, digest = 2 };

  struct KeyRequest {
    Id key;
    /// As ReadOptions::after.
    std::string after;
    /// A peer of revision 0 sends the whole key.
    Slice slice;
  };

  Want want = Want::contacts;
  /// How many of the contacts nearest to each key to name.
  std::size_t neighbours = 0;
  std::vector<KeyRequest> keys;
  /// Subscribes to the first of `keys`.
  std::optional<Subscription> subscription;
  /// Asks for contacts that are filled, and no others.
  bool wants_filled = false;
  /// If not 0, the reply has room for this much of large records, and gives digests for the rest.
  std::size_t room_for_large = 0;
  /// The likely size of the reply. It does not travel.
  std::size_t expected_bytes = 0;
  ContactsDigest known = 0;
};

struct FindReply {
  struct Answer {
    std::vector<Contact> nearest;
    /// `more` with no records means that the reply was full: ask again.
    Page page;
    /// Equal on replicas that hold the same records, and 0 for none. With `page.more` it is a part
    /// of the sum, and the page has the last record that went into it, without its value.
    std::uint64_t digest = 0;
    /// Why the holder cannot read this key, if so. An asker of revision 0 has all of its find
    /// refused.
    std::string refusal;
    /// If not 0, the answer is a digest in place of records of that size.
    std::size_t withheld_bytes = 0;
  };

  /// One for each of Find::keys.
  std::vector<Answer> answers;
  /// Whether the holder accepted Find::subscription.
  bool is_watching = false;
};

/// Stands for the value of one record of a Put, which the receiver is to fetch.
struct Reference {
  /// In Put::records.
  std::size_t position = 0;
  /// A node that has the record.
  PeerId source;
  /// Of the whole record.
  std::uint64_t digest = 0;
  std::size_t value_bytes = 0;
};

struct Put {
  /// The numbers travel between nodes, so they never change.
  enum class Purpose { write = 0, repair = 1, cache = 2 };

  Purpose purpose = Purpose::write;
  /// As in Find, so that the last round of a lookup can be the store itself.
  std::size_t neighbours = 0;
  std::vector<Record> records;
  /// A peer that cannot follow them refuses the whole request.
  std::vector<Reference> references;
  ContactsDigest known = 0;
};

struct PutReply {
  struct Answer {
    std::vector<Contact> nearest;
    Receipt receipt;
  };

  /// One for each record.
  std::vector<Answer> answers;
};

/// A request and its reply have the same index in their variants.
struct Request {
  using Body = std::variant<Ping, Find, Put>;
  Sender sender;
  Body body;
};

struct Reply {
  using Body = std::variant<Pong, FindReply, PutReply>;
  Sender sender;
  Body body;
};

using RequestId = std::uint64_t;

/// The most that a record takes in a message beside its subkey and value.
inline constexpr std::size_t kRecordFramingBytes = 48;
inline constexpr std::size_t kCutoffFramingBytes = 12;

inline std::size_t size_of(const Record& record) {
  const std::size_t cutoff =
      record.cutoff ? kCutoffFramingBytes + record.cutoff->signature.size() : 0;
  return kRecordFramingBytes + record.subkey.size() + record.value.size() + cutoff;
}

inline std::size_t size_of(std::span<const Record> records) {
  std::size_t bytes = 0;
  for (const Record& record : records) bytes += size_of(record);
  return bytes;
}

inline bool is_large(const Record& record) {
  return record.value.size() >= kLargeRecordBytes;
}

/// Whether a holder that refused a record may well take it later.
inline bool is_temporary(const Receipt& receipt) {
  return receipt.verdict == Verdict::failed ||
         (receipt.verdict == Verdict::over_limit && !receipt.is_final);
}

/// Whether the holder has a record that beats this one.
inline bool is_defeat(const Receipt& receipt) {
  return receipt.verdict == Verdict::superseded || receipt.verdict == Verdict::conflict;
}

}  // namespace hivekad::dht
