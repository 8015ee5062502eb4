#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/node.hpp>

namespace hivekad {

struct BarrierOptions {
  /// Keeps one run's arrivals from releasing another's, so make it fresh for each run.
  std::string job;
  std::string name;
  /// From 0 to size - 1.
  std::int64_t rank = 0;
  std::int64_t size = 0;
  /// The first round to enter, as when a restarted rank resumes.
  std::uint64_t round = 0;
  /// How long an arrival outlives its wait, so that a slow or restarted rank still finds it.
  Duration ttl = std::chrono::minutes(10);
};

/// Fails with `invalid_argument` if Barrier::create would.
Result<> check(const BarrierOptions& options);

/// Holds each of `size` ranks back until all have entered the same round. One call may wait at a
/// time. It may outlive its node.
class Barrier {
 public:
  /// Only checks the options: nothing is sent before wait().
  static Result<Barrier> create(Node& node, const BarrierOptions& options);

  /// One that was moved from may only be destroyed or assigned to.
  Barrier(Barrier&& other) noexcept;
  Barrier& operator=(Barrier&& other) noexcept;
  /// A call that is waiting ends with `cancelled`.
  ~Barrier();

  /// Enters the present round with a value, and gives those of all ranks, in order of rank.
  ///
  /// Only success moves on to the next round. After a failure the arrival still counts, and another
  /// call enters the same round. It fails with `timed_out`, which names the missing ranks, with
  /// `refused` if members disagree on the size or a live one has our rank, or as a store would.
  /// A timeout of zero arrives, and looks once whether all the others have.
  Result<std::vector<Value>> wait(const Value& value = {}, const WaitOptions& options = {});
  /// The same, without a thread. The callback is as for a Node.
  void async_wait(const Value& value, const WaitOptions& options,
                  Callback<Result<std::vector<Value>>> done);

  /// The round that the next wait() enters.
  std::uint64_t round() const;
  /// The ranks that had not arrived when the last wait() timed out. Not for use during a wait.
  const std::vector<std::int64_t>& missing() const;

 private:
  struct Impl;
  explicit Barrier(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace hivekad
