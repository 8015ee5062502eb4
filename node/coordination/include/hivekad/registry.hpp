#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/node.hpp>

namespace hivekad {

struct RegistryOptions {
  /// Make it fresh for each run, since a shutdown is remembered for a day.
  std::string name;
  /// Their ids go from 0 to dispatchers - 1.
  std::int64_t dispatchers = 0;
  /// In all. Each dispatcher waits for an equal share.
  std::int64_t workers = 0;
  /// How long a registration outlives its Registry object or its process.
  Duration ttl = std::chrono::seconds(15);
};

/// Where a job's dispatchers and their workers find each other. Each member makes its own, with the
/// same options, and none of them is needed by the others. Any thread may use one. Its node must
/// neither move nor be destroyed before it.
///
/// Every call fails with `invalid_argument` for an id out of range, `closed` after a shutdown,
/// `timed_out` with what is missing, and `refused` if members disagree on the numbers. A wait for
/// what is there already succeeds even with a timeout of zero.
class Registry {
 public:
  /// Only checks the options.
  static Result<Registry> create(Node& node, const RegistryOptions& options);

  /// One that was moved from may only be destroyed or assigned to.
  Registry(Registry&& other) noexcept;
  Registry& operator=(Registry&& other) noexcept;
  /// Lets its registrations lapse.
  ~Registry();

  /// The first address wins, and the same one succeeds again. Another is `refused`, with both
  /// addresses. docs/coordination.md says what holds when claims race across a partition.
  Result<> register_dispatcher(std::int64_t id, const std::string& address,
                               const WaitOptions& options = {});
  Result<std::string> wait_for_dispatcher(std::int64_t id, const WaitOptions& options = {});

  /// A worker counts once, and may come before its dispatcher. Any id from 0 up will do.
  Result<> register_worker(std::int64_t dispatcher, std::int64_t worker,
                           const WaitOptions& options = {});
  /// Waits for that dispatcher's share, and gives the ids of all its workers, in order.
  Result<std::vector<std::int64_t>> wait_for_workers(std::int64_t dispatcher,
                                                     const WaitOptions& options = {});

  /// Releases every waiter of every member.
  Result<> shut_down(const WaitOptions& options = {});
  Result<> wait_for_shutdown(const WaitOptions& options = {});

 private:
  struct Impl;
  explicit Registry(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace hivekad
