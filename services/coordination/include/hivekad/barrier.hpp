#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/node.hpp>

namespace hivekad {

struct BarrierOptions {
  /// Keeps jobs that run at the same time apart. The next run of a job may use the same name.
  std::string job;
  std::string name;
  /// From 0 to size - 1.
  std::int64_t rank = 0;
  std::int64_t size = 0;
  /// The first round to enter, as when a restarted rank resumes.
  std::uint64_t round = 0;
  /// How long a rank's arrival stays in the DHT after its wait, so that slow or restarted ranks
  /// find it.
  Duration ttl = std::chrono::minutes(10);
};

/// Fails with `invalid_argument` if Barrier::create would.
Result<> check(const BarrierOptions& options);

/// Makes each of `size` ranks wait until all have entered the same round. Only one call may wait at
/// a time. A Barrier may outlive its node.
///
/// Arrivals of an earlier run never count: in its first round, a Barrier has the other ranks
/// confirm that they have seen it. docs/coordination.md says how a restarted rank resumes.
class Barrier {
 public:
  /// Only checks the options: nothing is sent before wait().
  static Result<Barrier> create(Node& node, const BarrierOptions& options);

  /// A moved-from Barrier may only be destroyed or assigned to.
  Barrier(Barrier&& other) noexcept;
  Barrier& operator=(Barrier&& other) noexcept;
  /// A call that is waiting ends with `cancelled`.
  ~Barrier();

  /// Enters the current round with a value, and returns the values of all ranks, in rank order.
  ///
  /// Only success advances the round. After a timeout or a cancel this rank still counts as
  /// arrived, for `ttl` and as long as this object exists, and the next call enters the same round.
  /// It fails with `timed_out`, which names the missing ranks;
  /// with `refused` if members disagree on the size or another live process has this rank; or as
  /// Node::store does. With a timeout of zero it arrives, and checks once whether all others have.
  Result<std::vector<Value>> wait(const Value& value = {}, const WaitOptions& options = {});
  /// Like wait(), but returns at once. The callback follows the rules described at Node.
  void async_wait(const Value& value, const WaitOptions& options,
                  Callback<Result<std::vector<Value>>> done);

  /// The round that the next wait() enters.
  std::uint64_t round() const;
  /// The ranks that had not arrived when the last wait() timed out. Do not call this during a wait.
  const std::vector<std::int64_t>& missing() const;

 private:
  struct Impl;
  explicit Barrier(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace hivekad
