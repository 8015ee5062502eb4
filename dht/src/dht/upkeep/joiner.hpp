#pragma once

#include <deque>
#include <functional>
#include <list>
#include <optional>
#include <vector>

#include "dht/rate_limited_log.hpp"
#include "dht/search/query.hpp"

namespace hivekad::dht {

/// Joins the swarm, and rejoins it after losing touch. All seeds are tried at once, and retried for
/// ever, since an unreachable seed may be on the other side of a partition.
class Joiner {
 public:
  using Handler = std::function<void(Result<>)>;

  /// `on_explored` is called whenever we have looked up our own id through a seed or an old peer.
  Joiner(Queries& queries, std::function<void()> on_explored);

  /// Makes the first attempt, and holds the user's queries until a seed has answered or all have
  /// failed.
  void start(const std::vector<PeerId>& old_peers);

  /// Succeeds once the node has joined, or has no seeds to join. Fails when every seed has.
  void join(Duration timeout, Handler done);

  void on_left(const PeerId& peer);
  void stop(const Error& error);

  /// Whether the node has peers, or was never meant to look for any.
  bool is_healthy() const;
  /// What came of the last try of each seed.
  Error failure() const;

 private:
  struct Seed {
    explicit Seed(Context& context) : log(context), next_try(context.schedule) {}

    PeerId peer;
    bool is_trying = false;
    /// Every node of a swarm may get the same list of seeds, the seeds included.
    bool is_ourselves = false;
    unsigned failures = 0;
    std::optional<Error> error;
    RateLimitedLog log;
    Alarm next_try;
  };

  struct Waiter {
    explicit Waiter(Schedule& schedule) : deadline(schedule) {}

    Handler done;
    Alarm deadline;
  };

  void try_seed(std::size_t index);
  void on_seed_outcome(std::size_t index, const Result<>& outcome);
  void on_old_peer_tried();
  void enter_through(const PeerId& peer, Handler done);
  void explore_from(const PeerId& peer, const Reply& reply, const Handler& done);
  void conclude();
  bool has_seeds() const;

  Queries& queries_;
  Context& context_;
  std::function<void()> on_explored_;
  std::deque<Seed> seeds_;
  std::list<Waiter> waiters_;
  std::size_t old_peers_trying_ = 0;
  bool has_old_peer_ = false;
  bool has_entered_ = false;
  bool is_stopped_ = false;
};

}  // namespace hivekad::dht
