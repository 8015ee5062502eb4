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

/// Fails with `invalid_argument` if Registry::create would.
Result<> check(const RegistryOptions& options);

/// Where a job's dispatchers and their workers find each other. Each member makes its own, with the
/// same options, and none of them is needed by the others. Any thread may use one, and it may
/// outlive its node. Callbacks are as for a Node.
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
  /// Lets its registrations lapse. Calls that are waiting end with `cancelled`.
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

  void async_register_dispatcher(std::int64_t id, const std::string& address,
                                 const WaitOptions& options, Callback<Result<>> done);
  void async_wait_for_dispatcher(std::int64_t id, const WaitOptions& options,
                                 Callback<Result<std::string>> done);
  void async_register_worker(std::int64_t dispatcher, std::int64_t worker,
                             const WaitOptions& options, Callback<Result<>> done);
  void async_wait_for_workers(std::int64_t dispatcher, const WaitOptions& options,
                              Callback<Result<std::vector<std::int64_t>>> done);
  void async_shut_down(const WaitOptions& options, Callback<Result<>> done);
  void async_wait_for_shutdown(const WaitOptions& options, Callback<Result<>> done);

 private:
  struct Impl;
  explicit Registry(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace hivekad
