#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "coordination/averaging/averager.hpp"
#include "coordination/group/coordinator.hpp"
#include "coordination/group/directory.hpp"
#include "coordination/group/follower.hpp"
#include "service/condition.hpp"

namespace hivekad::coordination::group {

/// One member of a group, with the methods of Group. It carries messages and time to its Follower
/// and its Coordinator. It coordinates until it finds a member that outranks it, and again whenever
/// it loses that one. Its tasks keep it alive until it has left, or the node stops.
class Member : public std::enable_shared_from_this<Member> {
 public:
  Member(std::shared_ptr<Transport> transport, GroupOptions options);

  Task<Result<Generation>> join(Value value, WaitOptions wait);
  Task<Result<std::string>> wait_for_end(WaitOptions wait);
  Task<Result<std::string>> host_of(std::int64_t rank, WaitOptions wait);
  Task<Result<>> average(std::vector<Tensor> tensors, AverageOptions options, WaitOptions wait);
  Task<Result<>> skip_round(std::string reason, WaitOptions wait);
  Task<Result<>> leave(WaitOptions wait);
  Task<Result<>> dissolve(Value reason, WaitOptions wait);

  GroupStatus status() const;
  /// When the generation that join() gave lapses, unless it is renewed.
  Instant running_until() const { return follower_.taken_until(); }
  /// Called whenever status() or running_until() may have changed.
  std::function<void()> on_change;

 private:
  Result<> start();
  Task<bool> keep_polling();
  Task<Result<Answer>> send(Poll poll, RpcOptions options);
  void on_answer(const Answer& answer, Instant sent);
  Task<bool> keep_searching();
  Task<bool> keep_reviewing();
  Task<bool> review_soon();
  void review();

  Task<Result<Value>> on_request(Caller caller, Value message);
  Task<Result<Answer>> on_poll(Poll poll, std::stop_token hung_up);
  Task<bool> check_on(Contact member, std::int64_t sequence, Duration pause);
  Task<bool> on_dissolve(Value reason, WaitOptions wait);

  bool is_coordinating() const { return follower_.follows_itself() && !end_; }
  Head head() const;
  /// Empty unless we are connected to it directly.
  std::string host_at_far_end(const PeerId& peer) const;
  void follow(const Contact& coordinator, std::string_view reason);
  void lose_coordinator(std::string_view how);
  /// Returns how many of them agreed.
  Task<std::size_t> tell(std::vector<Contact> members, Value message, WaitOptions wait);
  /// Takes no further part. Calls then fail with that error.
  void stop(const Error& error, std::string_view reason);
  void changed();
  std::int64_t random_id();
  Error named(const Error& error) const;

  const std::shared_ptr<Transport> transport_;
  const GroupOptions options_;
  std::stop_source stopping_;
  History history_;
  Follower follower_;
  Coordinator coordinator_;
  Directory directory_;
  const std::shared_ptr<averaging::Averager> averager_;
  service::Condition change_;
  /// The polls that we hold wait here, apart from all else since they are many.
  service::Condition news_;
  std::int64_t announced_ = 0;
  /// Ends the poll under way, once what it said is out of date.
  std::stop_source poll_outdated_;
  Directory::Findings findings_;
  std::optional<Error> end_;
  std::optional<Value> dissolution_;
  bool has_started_ = false;
  bool is_joining_ = false;
  bool is_review_due_ = false;
};

}  // namespace hivekad::coordination::group
