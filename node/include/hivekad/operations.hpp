#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hivekad/hop.hpp>
#include <hivekad/id.hpp>
#include <hivekad/item.hpp>
#include <hivekad/peer_id.hpp>
#include <hivekad/record.hpp>
#include <hivekad/result.hpp>
#include <hivekad/time.hpp>
#include <hivekad/value.hpp>

// The options and results of a Node's calls. A holder is a node that stores a replica of a key.

namespace hivekad {

inline constexpr Duration kDefaultTtl = std::chrono::minutes(5);
inline constexpr Duration kDefaultTimeout = std::chrono::seconds(30);

/// A key is any Value, which is hashed to an Id, or an Id, which is used as it is.
struct Key {
  Key(const Id& hashed) : id(hashed) {}
  template <class T>
    requires(std::convertible_to<T, Value>)
  Key(T&& key) : id(Id::of(Value(std::forward<T>(key)))) {}

  Id id;
};

/// The callback of an asynchronous call. Node says where and when it runs.
template <class T>
using Callback = std::function<void(T)>;

/// A call's timeout and stop token. They mean the same wherever other options have them.
struct CallOptions {
  /// Once this much time has passed, the call ends with `timed_out`.
  Duration timeout = kDefaultTimeout;
  /// Once any thread requests a stop, the call ends with `cancelled`.
  std::stop_token stop;
};

/// Like CallOptions, with a longer default timeout, for calls that wait for other peers to act.
struct WaitOptions {
  Duration timeout = std::chrono::minutes(5);
  std::stop_token stop;
};

struct WriteOptions {
  /// The record's time to live. Of two values for one key, the one that expires later wins.
  Duration ttl = kDefaultTtl;
  /// An exact expiration, in place of `ttl`.
  std::optional<UnixTime> expiration;
  /// Makes the key a dictionary, in which each subkey has its own value and expiration. Any value
  /// with no list or map in it can be a subkey. None stores a plain value instead.
  Value subkey;
  Duration timeout = kDefaultTimeout;
  /// If not 0, the record is sent to only this many of the nearest holders, which is cheaper but
  /// less safe. The others get it by repair, after a read with `latest` or when the holders change.
  std::size_t max_replicas = 0;
  /// Overwrites the current value even if that expires later. This costs a read before the write.
  bool replace = false;
  std::stop_token stop;
};

struct RemoveOptions {
  /// Removes only this subkey of a dictionary. None removes everything under the key.
  Value subkey;
  Duration timeout = kDefaultTimeout;
  std::stop_token stop;
};

/// The fields mean the same as in WriteOptions.
struct StoreManyOptions {
  Duration timeout = kDefaultTimeout;
  std::size_t max_replicas = 0;
  bool replace = false;
  std::stop_token stop;
};

/// One record for Node::store_many. The fields are those of WriteOptions.
struct Write {
  Key key;
  Value value;
  Duration ttl = kDefaultTtl;
  std::optional<UnixTime> expiration;
  Value subkey;
};

/// Why one holder did not accept a record.
struct Refusal {
  PeerId peer;
  Verdict verdict = Verdict::failed;
  std::string detail;
};

/// Tests true if at least one holder accepted the record, and none has a value that beats it.
struct [[nodiscard]] StoreResult {
  /// refused, unreachable, timed_out, invalid_argument, local_failure, cancelled or would_deadlock.
  /// A removal can also fail with not_found, if there was nothing to remove.
  std::optional<Error> error;
  /// How many nodes accepted the record, this one included.
  std::size_t replicas = 0;
  /// True if no other node answered.
  bool local_only = false;
  UnixTime expiration = 0;
  std::vector<Refusal> refusals;
  /// If not empty, why stock (unmodified) hivemind peers will hang if they read this value.
  std::string warning;

  explicit operator bool() const { return !error; }
  /// Throws Exception if the store failed, as Result::value() does.
  void value() const {
    if (error) throw Exception(*error);
  }
};

/// By default a get ends once a majority of the replicas agree. In a healthy swarm, that returns
/// the last value whose store was acknowledged, or all the subkeys of a dictionary.
struct GetOptions {
  /// Asks every replica, and so also finds a value that a failure has left on only one.
  bool latest = false;
  /// Like `latest`, but ends early on finding a value that expires at or after this time.
  std::optional<UnixTime> fresh_until;
  Duration timeout = kDefaultTimeout;
  /// Called for each peer that the lookup asks. It runs on the node's loop, before the get ends.
  std::function<void(const Hop&)> trace;
  std::stop_token stop;
  /// Reads only this subkey, as the one item of Found::items. A signed subkey includes its owner's
  /// tag. It cannot be combined with `limit` or `after`.
  Value subkey;
  /// If not 0, reads a page of a dictionary: at most this many items, in the order of Found::items.
  std::size_t limit = 0;
  /// Reads only the items that follow this subkey, which need not exist. Give Found::next here.
  Value after;
};

/// What a key holds: a plain value, or a dictionary. If a peer stored a value that is not msgpack,
/// it is returned as Bytes.
struct Found {
  /// None for a dictionary.
  Value value;
  /// For a dictionary, the latest expiration among its subkeys.
  UnixTime expiration = 0;
  /// Empty for a plain value. The order is fixed, but is not the order in which they were stored.
  std::vector<Item> items;
  /// True if no other node answered, so that this is only the node's own copy.
  bool local_only = false;
  /// GetOptions::after for the next page, or None if no items follow.
  Value next;

  bool is_dictionary() const { return !items.empty(); }
  /// Returns the item with that subkey, or null. As in Python, 1, 1.0 and True are the same subkey.
  const Item* find(const Value& subkey) const;
};

/// Fails with not_found (peers answered, and have nothing), unreachable (no holder could answer),
/// timed_out, invalid_argument, cancelled or would_deadlock.
using GetResult = Result<Found>;

/// Another node of the swarm, or this one.
struct Peer {
  PeerId peer_id;
  Id node_id;
  std::vector<std::string> addresses;
  bool connected = false;
  /// The peer's program, such as "hivekad/1.2.0", escaped. Known only while it is connected.
  std::string software;
  /// Set only for a peer in the routing table. `round_trip` is a running mean, set once the peer
  /// has answered a request. `silent_for` is the time since its last request or reply.
  std::optional<Duration> round_trip;
  std::optional<Duration> silent_for;
  /// Set while a request to the peer has waited longer than its round trips explain. It is the time
  /// since the oldest such request was sent.
  std::optional<Duration> unanswered_for;
};

/// A peer that was removed from the routing table because it stopped answering without a goodbye.
struct LostPeer {
  /// Its `silent_for` is set too.
  Peer peer;
  /// The time since it was removed.
  Duration lost_for{};
  /// Why the latest try to reach it failed.
  Error error;
};

/// How traffic reaches a connected peer.
enum class Path {
  direct,
  relayed,  ///< Through a relay, which pays for every byte.
  punched,  ///< Directly, on a connection that has taken the place of a relayed one.
};

/// Returns "direct", "relayed" or "punched".
std::string_view to_string(Path path);

/// The connection that new calls to a peer use.
struct Connection {
  PeerId peer_id;
  /// The far end, as a multiaddr.
  std::string address;
  Path path = Path::direct;
};

/// A node's state. A stopped node is not healthy, and all its counts are zero.
struct Status {
  /// True if the node has peers (or was given none to join) and its store is not damaged.
  bool healthy = false;
  /// The number of peers in the routing table.
  std::size_t peers = 0;
  /// The contents of the node's store, including expired records that are not yet reclaimed.
  std::uint64_t records = 0;
  std::uint64_t bytes = 0;
  /// How many replies to stock (unmodified) hivemind peers left records out, because such a peer
  /// could not have read the whole reply.
  std::uint64_t answers_cut = 0;
  /// The number of watches that the node pushes changes to.
  std::size_t watches = 0;
  /// See NodeOptions::replicas.
  std::size_t replicas = 0;
  std::size_t connections = 0;
  /// False for a client, and while peers cannot dial the node.
  bool holds_records = false;
  /// Why the node is not healthy. Empty if it is.
  std::string problem;
  /// Why the store has recently failed or refused valid records, as when it is full, or else empty.
  std::string storage_problem;
  /// The current limit on `bytes`.
  std::uint64_t max_bytes = 0;
  /// True while neighbours may still have records that this node should hold, as just after it
  /// starts. Once they have sent them all, the node is called filled.
  bool is_filling = false;
};

struct StopOptions {
  /// Overrides NodeOptions::stop_timeout. It can also shorten a stop that is already in progress.
  std::optional<Duration> timeout;
};

/// Tests true if each record was handed over to a node that is staying, or no node is staying.
struct StopResult {
  /// timed_out, unreachable or refused.
  std::optional<Error> error;
  /// How many records no other node is known to have. If there is a data folder, they remain in it.
  std::uint64_t records_left = 0;

  explicit operator bool() const { return !error; }
};

/// Where a scan continues. A default ScanPosition is the start.
struct ScanPosition {
  Id key;
  /// The scan continues after this Record::subkey. Empty starts at the key's first record.
  std::string after;
};

struct ScanOptions {
  ScanPosition from;
  /// A page ends once it has this many records, or this many bytes of subkeys and values.
  std::size_t page_records = 1000;
  std::size_t page_bytes = std::size_t{1} << 20;
};

/// Unexpired records in key order, exactly as they are stored, removals included. A plain record
/// that is followed by subkeys of the same key is only their floor: it keeps out unsigned
/// subkeys that expire no later than it. A floor is never the last record of a page.
struct Scan {
  /// May be empty before the scan is over, where records have expired.
  std::vector<Record> records;
  /// Where the next page starts. Empty after the last page.
  std::optional<ScanPosition> next;
};

/// A node near a key, and its version of that key.
struct Holder {
  Peer peer;
  /// What the node holds, or `not_found`, or the reason why it did not answer.
  GetResult version;
  /// Whether the node has the latest version among all the holders, for every subkey.
  bool up_to_date = false;
};

}  // namespace hivekad
