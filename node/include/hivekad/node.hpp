#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/lease.hpp>
#include <hivekad/metrics.hpp>
#include <hivekad/node_options.hpp>
#include <hivekad/operations.hpp>
#include <hivekad/watch.hpp>

namespace hivekad {

/// The library's release, such as "1.2.0".
std::string_view version();

/// A member of a swarm.
///
/// Any thread may call any method. A blocking call made from the node's own loop, as from a
/// callback, fails at once with would_deadlock. An asynchronous call runs its callback exactly
/// once, on that loop, where it must not block and what it throws is logged; after the node has
/// stopped, the callback runs at once in the calling thread, with `cancelled`.
///
/// Calls made while the node first tries to join wait for that attempt, within their timeouts.
/// A store that times out or is cancelled may still have reached some holders.
class Node {
 public:
  template <class T>
  using Callback = std::function<void(T)>;

  /// Opens the store, listens, and joins. Fails with invalid_argument, local_failure, or the
  /// reason why each of the initial peers could not be joined.
  static Result<Node> start(const NodeOptions& options = {});

  /// A node that was moved from may only be destroyed or assigned to.
  Node(Node&& other) noexcept;
  Node& operator=(Node&& other) noexcept;
  /// Stops the node.
  ~Node();

  StoreResult store(const Key& key, const Value& value, const WriteOptions& options = {});
  GetResult get(const Key& key, const GetOptions& options = {});

  /// Removes a value, a whole dictionary or one subkey, for good, and leaves the key free for new
  /// ones. A signed subkey needs its owner among NodeOptions::signing_keys: without that the call
  /// is `refused`, though the rest of the key is removed. It ends this node's leases on what it
  /// removes.
  StoreResult remove(const Key& key, const RemoveOptions& options = {});

  /// Batches share their requests, so they are much cheaper than as many single calls. Results
  /// are in the order of the arguments.
  std::vector<StoreResult> store_many(const std::vector<Write>& writes,
                                      const StoreManyOptions& options = {});
  std::vector<GetResult> get_many(const std::vector<Key>& keys, const GetOptions& options = {});

  /// Stores the record, and goes on renewing it. Fails as store() would, and then renews nothing.
  Result<Lease> keep_alive(const Key& key, const Value& value, const LeaseOptions& options = {});

  /// Begins to follow the key. It returns at once, so the node's callbacks may call it too.
  Watch watch(const Key& key, const WatchOptions& options = {});

  /// The nodes nearest to the key, nearest first, and what each has.
  Result<std::vector<Holder>> holders(const Key& key, const CallOptions& options = {});

  /// One page of what this node itself holds. Pages are no snapshot: a record that is there
  /// throughout comes once, and one that arrives meanwhile may not come.
  Result<Scan> scan(const ScanOptions& options = {}) const;

  /// Gives records from scan() to their holders as another replica would: unchanged, with their
  /// signatures and floors, and in any order. A later value still wins.
  std::vector<StoreResult> restore(std::vector<Record> records, const CallOptions& options = {});

  /// Succeeds at once if the node has joined. Otherwise it tries the initial peers now, and fails
  /// with the reason for each.
  Result<> join(const CallOptions& options = {});

  void async_store(const Key& key, const Value& value, const WriteOptions& options,
                   Callback<StoreResult> done);
  void async_get(const Key& key, const GetOptions& options, Callback<GetResult> done);
  void async_remove(const Key& key, const RemoveOptions& options, Callback<StoreResult> done);
  void async_store_many(const std::vector<Write>& writes, const StoreManyOptions& options,
                        Callback<std::vector<StoreResult>> done);
  void async_get_many(const std::vector<Key>& keys, const GetOptions& options,
                      Callback<std::vector<GetResult>> done);
  void async_keep_alive(const Key& key, const Value& value, const LeaseOptions& options,
                        Callback<Result<Lease>> done);
  void async_holders(const Key& key, const CallOptions& options,
                     Callback<Result<std::vector<Holder>>> done);
  void async_restore(std::vector<Record> records, const CallOptions& options,
                     Callback<std::vector<StoreResult>> done);
  void async_join(const CallOptions& options, Callback<Result<>> done);

  /// In force when this returns. Records that are held already stay until they expire, but this
  /// node no longer reads those that fail it.
  void add_validator(Validator validator);

  /// Ends pending calls with `cancelled`, removes the records of its leases, hands its other
  /// records over until each is on a node that is staying, and frees its ports and its data folder.
  /// From the node's own loop it only begins that. On a caller's io_context, which may not be
  /// running, it leaves out the hand-over. Later calls give the same result.
  StopResult stop(const StopOptions& options = {});
  /// Stops, always with the hand-over, and says when it is done. stop() then gives the result.
  void async_stop(std::function<void()> done);

  const PeerId& peer_id() const;
  const Id& node_id() const;

  /// With none left unset.
  const Limits& limits() const;

  /// Full multiaddrs, to give to other nodes as their initial peers.
  std::vector<std::string> addresses() const;

  /// As far as it is known now. It changes as peers check it, and as relays come and go.
  Reachability reachability() const;

  /// The routing table, nearest first.
  std::vector<Peer> peers() const;

  Status status() const;

  /// All zero once the node has stopped.
  Metrics metrics() const;

 private:
  friend class Endpoint;
  friend struct Lease::State;
  friend struct Watch::State;
  class Impl;
  explicit Node(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace hivekad
