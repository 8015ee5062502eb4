#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include <hivekad/operations.hpp>

#include "node/links/network.hpp"

namespace hivekad::node {

/// Connects a node that has no DHT to its seeds, from which it learns other peers' addresses. It
/// dials them all at once, and again after each `retry` that finds the node with no connection.
class SeedDialler {
 public:
  SeedDialler(net::Loop& loop, net::Host& host, Network& network, std::size_t seeds,
              Duration retry);

  /// Succeeds once a seed is connected, or if there is none. Fails when every seed has.
  void join(Callback<Result<>> done);

 private:
  void dial();
  void on_dialled(const Result<PeerId>& seed);
  void conclude(const Result<>& outcome);
  void schedule_retry();

  net::Host& host_;
  Network& network_;
  const std::size_t seeds_;
  const Duration retry_;
  net::Timer next_try_;
  std::vector<Callback<Result<>>> waiters_;
  std::size_t dialling_ = 0;
  std::optional<Error> failure_;
  bool has_joined_ = false;
};

}  // namespace hivekad::node
