#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/node.hpp>

namespace hivekad {

struct RegistryOptions {
  /// The next run may use the same name after a shutdown, or once the registrations have expired.
  std::string name;
  /// The number of dispatchers. Their ids go from 0 to dispatchers - 1.
  std::int64_t dispatchers = 0;
  /// The total number of workers. Each dispatcher waits for workers / dispatchers of them.
  std::int64_t workers = 0;
  /// How long a registration outlives its Registry object or its process.
  Duration ttl = std::chrono::seconds(15);
};

/// Fails with `invalid_argument` if Registry::create would.
Result<> check(const RegistryOptions& options);

/// Lets a job's dispatchers and their workers find each other. Each member creates its own Registry
/// with the same options, and no member acts as a server for the others. A Registry is thread-safe,
/// and may outlive its node. Callbacks follow the rules described at Node.
///
/// Calls fail with `invalid_argument` for an id out of range, `closed` after a shutdown,
/// `timed_out` with a message that says what is missing, and `refused` if members disagree on the
/// numbers of dispatchers and workers. A wait that is already satisfied succeeds even with a
/// timeout of zero.
class Registry {
 public:
  /// Checks the options, and reads in the background which runs of this name were shut down. The
  /// member belongs to the run after those, so create it before its own run can be shut down.
  static Result<Registry> create(Node& node, const RegistryOptions& options);

  /// A moved-from Registry may only be destroyed or assigned to.
  Registry(Registry&& other) noexcept;
  Registry& operator=(Registry&& other) noexcept;
  /// Leaves its registrations to expire. Calls that are waiting end with `cancelled`.
  ~Registry();

  /// The first address registered for an id wins, and registering it again succeeds. A different
  /// address is `refused`, and the message names both. docs/coordination.md says what holds when
  /// claims race across a partition.
  Result<> register_dispatcher(std::int64_t id, const std::string& address,
                               const WaitOptions& options = {});
  Result<std::string> wait_for_dispatcher(std::int64_t id, const WaitOptions& options = {});

  /// A worker that registers twice counts once. It may register before its dispatcher does, and its
  /// id may be any number from 0 up.
  Result<> register_worker(std::int64_t dispatcher, std::int64_t worker,
                           const WaitOptions& options = {});
  /// Waits until the dispatcher has its share of the workers, and returns all their ids, in order.
  Result<std::vector<std::int64_t>> wait_for_workers(std::int64_t dispatcher,
                                                     const WaitOptions& options = {});

  /// Ends the registry for all present members, which ends all their waiting calls. Members that
  /// are created later begin a new run, unless the same `dhttool run` started them.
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
