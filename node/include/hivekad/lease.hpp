#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <utility>

#include <hivekad/operations.hpp>

namespace hivekad {

struct LeaseOptions {
  /// How long the record outlives its publisher, at most. It is renewed at least three times in
  /// that span.
  Duration ttl = std::chrono::seconds(30);
  /// As in WriteOptions.
  Value subkey;
  /// For the first store.
  Duration timeout = kDefaultTimeout;
  /// Leaves the record to lapse by itself when the lease ends, instead of removing it.
  bool linger = false;
  /// For the first store.
  std::stop_token stop;
};

/// Keeps a record alive until it is cancelled or destroyed, or its node stops, and then removes it.
/// If the process dies, the record lapses. Any thread may use it, and it may outlive its node.
///
/// The lease follows what its own node does to the record: it goes on with a value that is stored
/// there, and it ends when the record is removed or a new lease takes it over.
class [[nodiscard]] Lease {
 public:
  /// One that keeps nothing alive.
  Lease() = default;
  Lease(Lease&& other) noexcept = default;
  Lease& operator=(Lease&& other) noexcept;
  /// As cancel(), but it never waits.
  ~Lease();

  /// Stores another value now, which the renewals then keep alive. It blocks as Node::store does.
  StoreResult update(const Value& value, const CallOptions& options = {});
  /// The callback is as for a Node.
  void async_update(const Value& value, const CallOptions& options,
                    std::function<void(StoreResult)> done);

  /// Removes the record, unless another has replaced it. It waits for that, for about the node's
  /// request timeout at most, except on the node's loop or on a caller's io_context.
  void cancel();
  /// The same, and the callback says when the record has been removed, or that was given up.
  void async_cancel(std::function<void()> done);

  /// How the latest renewal went. One that failed is soon tried again.
  StoreResult last_renewal() const;

 private:
  friend class Node;
  struct State;
  explicit Lease(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace hivekad
