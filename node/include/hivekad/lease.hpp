#pragma once

#include <chrono>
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
};

/// Keeps a record alive until it is cancelled or destroyed, or its node stops. The record then
/// lapses by itself. Any thread may use it, and it may outlive its node.
class [[nodiscard]] Lease {
 public:
  struct State;

  /// One that keeps nothing alive.
  Lease() = default;
  explicit Lease(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Lease(Lease&& other) noexcept = default;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease() { cancel(); }

  /// No renewal begins after this. To withdraw the record at once, store another value with the
  /// same time to live.
  void cancel();

  /// How the latest renewal went. One that failed is soon tried again.
  StoreResult last_renewal() const;

 private:
  std::shared_ptr<State> state_;
};

}  // namespace hivekad
