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

namespace node {
class NodeImpl;
}

/// A member of a swarm. Any thread may call any method.
///
/// A node does its work on a loop, which runs one task at a time. Each call that has to wait comes
/// in two forms:
///
/// - The blocking form waits in the calling thread. Made on the node's own loop, as from a
/// callback,
///   it fails at once with `would_deadlock`.
/// - The `async_` form returns at once, and later runs its callback on the loop, exactly once. A
///   callback must not block, and what it throws is logged. Once the node has stopped, the callback
///   runs at once in the calling thread, with `cancelled`.
///
/// Calls that are made during the node's first attempt to join wait for it, within their timeouts.
/// A store or a removal that times out or is cancelled may still have reached some holders.
class Node {
 public:
  template <class T>
  using Callback = hivekad::Callback<T>;

  /// Opens the store, listens, and joins. Fails with invalid_argument, local_failure, or the
  /// reason why each of the initial peers could not be joined.
  static Result<Node> start(const NodeOptions& options = {});

  /// A node that was moved from may only be destroyed or assigned to.
  Node(Node&& other) noexcept;
  Node& operator=(Node&& other) noexcept;
  /// Stops the node, unless this handle came from share().
  ~Node();

  /// Another handle to the same node, which stays valid when this one is moved or destroyed.
  /// Destroying it does not stop the node. After the node has stopped, calls give `cancelled`.
  [[nodiscard]] Node share() const;

  StoreResult store(const Key& key, const Value& value, const WriteOptions& options = {});
  GetResult get(const Key& key, const GetOptions& options = {});

  /// Removes a value, a whole dictionary or one subkey, for good, and leaves the key free for new
  /// ones. A signed subkey needs its owner among NodeOptions::signing_keys: without that the call
  /// is `refused`, though the rest of the key is removed. It ends this node's leases on what it
  /// removes.
  StoreResult remove(const Key& key, const RemoveOptions& options = {});

  /// Batches share their requests, so they are much cheaper than as many single calls. Results
  /// are in the order of the arguments.
  [[nodiscard]] std::vector<StoreResult> store_many(const std::vector<Write>& writes,
                                                    const StoreManyOptions& options = {});
  [[nodiscard]] std::vector<GetResult> get_many(const std::vector<Key>& keys,
                                                const GetOptions& options = {});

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
  [[nodiscard]] std::vector<StoreResult> restore(std::vector<Record> records,
                                                 const CallOptions& options = {});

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
  void async_scan(const ScanOptions& options, Callback<Result<Scan>> done) const;
  void async_restore(std::vector<Record> records, const CallOptions& options,
                     Callback<std::vector<StoreResult>> done);
  void async_join(const CallOptions& options, Callback<Result<>> done);

  // For building a protocol that runs on the node's loop, as barriers and events do.

  /// Runs the task on the loop soon, as a callback, after all that this thread has posted before.
  void post(std::function<void()> task);
  /// Succeeds once the timeout has passed. It fails only with `cancelled`.
  void async_sleep(const WaitOptions& options, Callback<Result<>> done);
  /// Makes a blocking call of an asynchronous one. It runs `start` as a task of the loop, possibly
  /// on this thread, and returns once `done` has been called. It fails only with `would_deadlock`.
  Result<> block_on(const std::function<void(std::function<void()> done)>& start);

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
  friend class node::NodeImpl;
  Node(std::shared_ptr<node::NodeImpl> impl, bool is_owner);

  std::shared_ptr<node::NodeImpl> impl_;
  bool is_owner_;
};

}  // namespace hivekad
