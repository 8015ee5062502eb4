#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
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

// What a Node's calls take and give.

namespace hivekad {

inline constexpr Duration kDefaultTtl = std::chrono::minutes(5);
inline constexpr Duration kDefaultTimeout = std::chrono::seconds(30);

/// Any Value, which gets hashed, or an Id, which is taken as it is.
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

/// Every kind of options has these two members.
struct CallOptions {
  /// Once this much time has passed, the call ends with `timed_out`.
  Duration timeout = kDefaultTimeout;
  /// Once any thread requests a stop, the call ends with `cancelled`.
  std::stop_token stop;
};

/// For a call that waits for others to act.
struct WaitOptions {
  Duration timeout = std::chrono::minutes(5);
  std::stop_token stop;
};

struct WriteOptions {
  /// The record lives this long. Of two values for one key, the one that expires later wins.
  Duration ttl = kDefaultTtl;
  /// An exact expiration, in place of `ttl`.
  std::optional<UnixTime> expiration;
  /// Makes the key a dictionary, in which each subkey competes only with itself. Any value will
  /// do that has no list or map in it. None stores a plain value.
  Value subkey;
  Duration timeout = kDefaultTimeout;
  /// Unless 0, only this many of the nearest holders are sent the record, which is cheaper and less
  /// safe. The others get it when a read of the latest value, or a change of holders, repairs them.
  std::size_t max_replicas = 0;
  /// Wins over what is there, however long that lives. It costs a read first.
  bool replace = false;
  std::stop_token stop;
};

struct RemoveOptions {
  /// Removes only this item of a dictionary. None removes all that the key has.
  Value subkey;
  Duration timeout = kDefaultTimeout;
  std::stop_token stop;
};

/// As in WriteOptions.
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

/// Why one holder did not take a record.
struct Refusal {
  PeerId peer;
  Verdict verdict = Verdict::failed;
  std::string detail;
};

/// Tests true if some holder took the record and none has a value that beats it.
struct [[nodiscard]] StoreResult {
  /// refused, unreachable, timed_out, invalid_argument, local_failure, cancelled or would_deadlock.
  /// From a removal also not_found, if there was nothing to remove.
  std::optional<Error> error;
  /// How many nodes took the record, this one included.
  std::size_t replicas = 0;
  /// No other node answered.
  bool local_only = false;
  UnixTime expiration = 0;
  std::vector<Refusal> refusals;

  explicit operator bool() const { return !error; }
  /// Throws Exception if the store failed, as Result::value() does.
  void value() const {
    if (error) throw Exception(*error);
  }
};

/// By default a get ends once a majority of the replicas agree. In a healthy swarm that is the last
/// value that was acknowledged, and a whole dictionary.
struct GetOptions {
  /// Asks every replica, and so also finds a value that a failure has left on only one.
  bool latest = false;
  /// As `latest`, but ends early at a value that expires at this time or after it.
  std::optional<UnixTime> fresh_until;
  Duration timeout = kDefaultTimeout;
  /// Told of each peer that is asked, on the node's loop and before the call ends.
  std::function<void(const Hop&)> trace;
  std::stop_token stop;
};

/// What a key holds: a plain value, or a dictionary. A value that a peer stored and that is not
/// msgpack is given as its Bytes.
struct Found {
  /// None for a dictionary.
  Value value;
  /// For a dictionary, that of its latest subkey.
  UnixTime expiration = 0;
  /// Empty for a plain value. The order is fixed, and is not that of storing.
  std::vector<Item> items;
  /// No other node was heard from: this is the node's own copy.
  bool local_only = false;

  bool is_dictionary() const { return !items.empty(); }
  /// The item with that subkey, or null. As in Python, 1, 1.0 and True are one subkey.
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
  /// What it calls its program, such as "hivekad/1.2.0", escaped. Known while it is connected.
  std::string software;
  /// These two are known for a peer in the routing table: a running mean, once it has answered a
  /// request, and the time since its last request or answer.
  std::optional<Duration> round_trip;
  std::optional<Duration> silent_for;
};

/// How a node is doing. A stopped one has nothing, and is not healthy.
struct Status {
  /// Whether it has peers, or was given none to join, and its store is not damaged.
  bool healthy = false;
  /// The size of its routing table.
  std::size_t peers = 0;
  /// What it holds, with expired records until they are reclaimed.
  std::uint64_t records = 0;
  std::uint64_t bytes = 0;
  /// Answers that left records out, because a stock hivemind reader could not have taken them.
  std::uint64_t answers_cut = 0;
  /// The watches that it pushes changes to.
  std::size_t watches = 0;
  /// As in NodeOptions.
  std::size_t replicas = 0;
  std::size_t connections = 0;
  /// False for a client, and while peers cannot dial it.
  bool holds_records = false;
  /// Why it is not healthy, or empty.
  std::string problem;
  /// Why its store has lately refused sound records or failed, as when it is full. Empty if not.
  std::string storage_problem;
  /// The bound on `bytes` that is in force.
  std::uint64_t max_bytes = 0;
  /// Whether its neighbours may still have records for it, as they do just after a start.
  bool is_filling = false;
};

struct StopOptions {
  /// In place of NodeOptions::stop_timeout. It can also cut short a stop that is under way.
  std::optional<Duration> timeout;
};

/// Tests true if each record is on a node that is staying, or there was no such node.
struct StopResult {
  /// timed_out, unreachable or refused.
  std::optional<Error> error;
  /// The records that no other node is known to have. Those in a data folder are still there.
  std::uint64_t records_left = 0;

  explicit operator bool() const { return !error; }
};

/// A place among a node's records. A default one is the start.
struct ScanPosition {
  Id key;
  /// The subkey field to go on after. Empty starts the key.
  std::string after;
};

struct ScanOptions {
  ScanPosition from;
  /// A page ends once it has this many records, or this many bytes of subkeys and values.
  std::size_t page_records = 1000;
  std::size_t page_bytes = std::size_t{1} << 20;
};

/// Unexpired records in the order of their keys, exactly as they are held, removals included. A
/// plain record that subkeys of its key follow is only their floor, and never ends a page.
struct Scan {
  /// May be empty before the end, where records have expired.
  std::vector<Record> records;
  /// Empty at the end.
  std::optional<ScanPosition> next;
};

/// A node near a key, and its version.
struct Holder {
  Peer peer;
  /// What it has; or not_found; or why it did not answer.
  GetResult version;
  /// Whether its version is the latest of all, in every subkey.
  bool up_to_date = false;
};

}  // namespace hivekad
