#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <utility>

#include <hivekad/operations.hpp>

namespace hivekad {

struct LeaseOptions {
  /// The time to live of each renewal, and so the longest that the record outlives a crash of its
  /// writer. The record is renewed at least three times in each `ttl`.
  Duration ttl = std::chrono::seconds(30);
  /// See WriteOptions::subkey.
  Value subkey;
  /// Applies only to the first store, and not to the renewals.
  Duration timeout = kDefaultTimeout;
  /// If true, the record is left to expire when the lease ends, instead of being removed.
  bool linger = false;
  /// Applies only to the first store, and not to the renewals.
  std::stop_token stop;
};

/// Renews a record until the lease is cancelled or destroyed, or its node stops, and then removes
/// the record. If the process dies, it expires. A Lease is thread-safe, and may outlive its node.
///
/// If the same node stores another value in the record's place, the lease renews that value. The
/// lease ends if that node removes the record, or takes out a new lease on it.
class [[nodiscard]] Lease {
 public:
  /// Makes an empty lease, which renews nothing.
  Lease() = default;
  Lease(Lease&& other) noexcept = default;
  Lease& operator=(Lease&& other) noexcept;
  /// Like cancel(), but never waits.
  ~Lease();

  /// Stores a new value at once, and renews that value from then on. It blocks as Node::store does.
  StoreResult update(const Value& value, const CallOptions& options = {});
  /// The callback follows the rules described at Node.
  void async_update(const Value& value, const CallOptions& options,
                    std::function<void(StoreResult)> done);

  /// Removes the record, unless another has replaced it, and waits for that for at most about
  /// NodeOptions::request_timeout. It does not wait when called on the node's loop, or if
  /// NodeOptions::io_context is set.
  void cancel();
  /// Like cancel(), but returns at once. `done` runs when the removal has succeeded or failed.
  void async_cancel(std::function<void()> done);

  /// Returns the result of the latest renewal. A failed renewal is retried soon.
  StoreResult last_renewal() const;

 private:
  friend class Node;
  struct State;
  explicit Lease(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace hivekad
