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

/// A member of a swarm, which is a set of nodes that share one DHT. Each record is stored on its
/// holders: the nodes, five by default, whose ids are nearest to its key. A Node is thread-safe.
///
/// A node does its work on its loop, an event loop that runs one task at a time. Each call that has
/// to wait comes in two forms:
///
/// - The blocking form waits in the calling thread. If it is called on the node's loop, as from a
///   callback, it fails at once with `would_deadlock`.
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

  /// Opens the store, listens, and joins the swarm. Fails with `invalid_argument`, with
  /// `local_failure`, or with an error that says why each initial peer could not be joined.
  static Result<Node> start(const NodeOptions& options = {});

  /// A node that was moved from may only be destroyed or assigned to.
  Node(Node&& other) noexcept;
  Node& operator=(Node&& other) noexcept;
  /// Stops the node, unless this handle came from share().
  ~Node();

  /// Returns another handle to the same node, which stays valid when this one is moved or
  /// destroyed. Destroying the new handle does not stop the node. Once the node has stopped, calls
  /// fail with `cancelled`.
  [[nodiscard]] Node share() const;

  StoreResult store(const Key& key, const Value& value, const WriteOptions& options = {});
  GetResult get(const Key& key, const GetOptions& options = {});

  /// Permanently removes a value, a whole dictionary or one subkey, and ends this node's leases on
  /// it. The key can be written again. Removing a signed subkey needs its owner's key in
  /// NodeOptions::signing_keys. Without that key the call is `refused`, though the rest is removed.
  StoreResult remove(const Key& key, const RemoveOptions& options = {});

  /// A batch shares its requests to peers, so it is much cheaper than as many single calls. Results
  /// are in the order of the arguments.
  [[nodiscard]] std::vector<StoreResult> store_many(const std::vector<Write>& writes,
                                                    const StoreManyOptions& options = {});
  [[nodiscard]] std::vector<GetResult> get_many(const std::vector<Key>& keys,
                                                const GetOptions& options = {});

  /// Stores the record, and renews it for as long as the returned Lease lasts. If the first store
  /// fails, this fails as store() would, and nothing is renewed.
  Result<Lease> keep_alive(const Key& key, const Value& value, const LeaseOptions& options = {});

  /// Starts to watch the key for changes. It returns at once, so callbacks may call it too.
  Watch watch(const Key& key, const WatchOptions& options = {});

  /// Returns the nodes nearest to the key, nearest first, with each one's version of the key.
  Result<std::vector<Holder>> holders(const Key& key, const CallOptions& options = {});

  /// Returns one page of the records in this node's own store. A scan is not a snapshot: a record
  /// that exists throughout is returned once, but one that arrives meanwhile may be left out.
  Result<Scan> scan(const ScanOptions& options = {}) const;

  /// Sends records from scan() to their holders unchanged, as a repair does, with their signatures
  /// and floors (see Scan). Their order does not matter. A value that expires later still wins.
  [[nodiscard]] std::vector<StoreResult> restore(std::vector<Record> records,
                                                 const CallOptions& options = {});

  /// Succeeds at once if the node has joined. Otherwise it tries the initial peers now, and a
  /// failure says why each of them could not be joined.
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

  // These five are for building a protocol that runs on the node's loop, as Barrier and Events do.

  /// Queues the task to run on the loop like a callback, after this thread's earlier tasks.
  void post(std::function<void()> task);
  /// Runs the task at once, on this thread, while the loop runs nothing else. It works in a
  /// callback, and whether or not an io_context is running. It may pass tasks that are queued.
  void run(const std::function<void()>& task);
  /// Whether a blocking call from this thread would fail with `would_deadlock`.
  bool is_on_loop() const;
  /// Succeeds once the timeout has passed. It fails only with `cancelled`.
  void async_sleep(const WaitOptions& options, Callback<Result<>> done);
  /// Turns an asynchronous operation into a blocking one. It runs `start` as a task of the loop,
  /// possibly on this thread, and returns once `done` is called. It fails only with
  /// `would_deadlock`.
  Result<> block_on(const std::function<void(std::function<void()> done)>& start);

  /// The validator applies as soon as this returns. Records that the node already holds stay until
  /// they expire, but its reads leave out those that the validator rejects.
  void add_validator(Validator validator);
  /// Adds to NodeOptions::signing_keys, for as long as the node runs.
  void add_signing_key(SigningKey key);

  /// Ends pending calls with `cancelled`, removes the records of the node's leases, hands its other
  /// records over until each is on a node that is staying, and frees its ports and data folder.
  /// Called on the node's loop, it starts all that but does not wait. With NodeOptions::io_context
  /// it skips the hand-over, since the context may not be running. Later calls return the same
  /// result.
  StopResult stop(const StopOptions& options = {});
  /// Like stop(), but never skips the hand-over. After `done` has run, stop() returns the result.
  void async_stop(std::function<void()> done);

  const PeerId& peer_id() const;
  const Id& node_id() const;

  /// Returns the limits in force, with a value in every optional field.
  const Limits& limits() const;

  /// Returns this node's multiaddrs, with its peer id, for other nodes' NodeOptions::initial_peers.
  std::vector<std::string> addresses() const;

  /// The current state. It changes as peers try to dial this node, and as relays come and go.
  Reachability reachability() const;

  /// Returns the peers in the routing table, nearest to this node first.
  std::vector<Peer> peers() const;
  /// Returns up to 512 lost peers, the latest first. Each is listed until it is back or the node
  /// stops trying it, which is after about twenty minutes, or never while there is no other peer.
  std::vector<LostPeer> lost_peers() const;
  /// Returns one for each connected peer, including those that hold no records.
  std::vector<Connection> connections() const;
  /// Closes every connection to the peer, which fails their calls and streams. Either side may dial
  /// again, and the DHT will if the peer is in its routing table.
  void disconnect(const PeerId& peer);

  Status status() const;

  /// All counters are zero once the node has stopped.
  Metrics metrics() const;

 private:
  friend class node::NodeImpl;
  Node(std::shared_ptr<node::NodeImpl> impl, bool is_owner);

  std::shared_ptr<node::NodeImpl> impl_;
  bool is_owner_;
};

}  // namespace hivekad
