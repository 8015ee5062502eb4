#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <hivekad/registry.hpp>

#include "coordination/records.hpp"
#include "coordination/registry/entries.hpp"

namespace hivekad::coordination {

/// One member's side of a registry, with the methods of Registry. It has to outlive its tasks.
class Member {
 public:
  Member(Transport& transport, RegistryOptions options, std::string run = {})
      : transport_(transport), membership_{std::move(options), std::move(run)} {}

  /// Finds the member's epoch now, so that it is told of any later shutdown, and keeps the record
  /// that the epoch follows from alive. The other methods need not wait for this.
  Task<Result<>> start(WaitOptions wait);

  Task<Result<>> register_dispatcher(std::int64_t id, std::string address, WaitOptions wait);
  Task<Result<std::string>> wait_for_dispatcher(std::int64_t id, WaitOptions wait);
  Task<Result<>> register_worker(std::int64_t dispatcher, std::int64_t worker, WaitOptions wait);
  Task<Result<std::vector<std::int64_t>>> wait_for_workers(std::int64_t dispatcher,
                                                           WaitOptions wait);
  Task<Result<>> shut_down(WaitOptions wait);
  Task<Result<>> wait_for_shutdown(WaitOptions wait);

 private:
  /// Says what is still being waited for, or nothing.
  using Missing = std::function<std::optional<std::string>(const Entries&)>;
  using Step = std::function<Task<Result<>>(CallOptions)>;

  Result<> check_id(std::int64_t dispatcher) const;
  /// Fails as the public methods do.
  Task<Result<>> find_epoch(Deadline& deadline);
  Task<Result<>> try_finding_epoch(CallOptions options);
  Task<Result<>> try_keeping_epoch(Write last_shutdown, CallOptions options);
  Task<Result<Entries>> await(Id key, Entries entries, Deadline& deadline, Missing missing);
  /// Repeats the step until it succeeds, or cannot.
  Task<Result<>> retry(Deadline& deadline, std::string doing, Step step);
  Task<Result<>> try_registering(std::int64_t dispatcher, std::int64_t worker, CallOptions options);
  /// Leaves in `writes` those that have to be tried again.
  Task<Result<>> try_storing(std::vector<Write>& writes, CallOptions options);
  Error named(const Error& error) const;

  Transport& transport_;
  Membership membership_;
  const RegistryOptions& options_ = membership_.registry;
  bool knows_epoch_ = false;
  /// The shutdown of the epoch before ours. If it expired, a new member would start from epoch 0.
  std::optional<Write> last_shutdown_;
  Transport::Lease last_shutdown_lease_;
  /// By dispatcher, and then by worker.
  std::map<std::pair<std::int64_t, std::optional<std::int64_t>>, Transport::Lease> leases_;
};

}  // namespace hivekad::coordination
