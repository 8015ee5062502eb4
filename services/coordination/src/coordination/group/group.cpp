#include <mutex>
#include <utility>

#include <hivekad/group.hpp>

#include "coordination/group/member.hpp"
#include "service/node_transport.hpp"

namespace hivekad {
namespace {

using coordination::group::kMostSlots;
using coordination::group::Member;

constexpr Duration kLeastPatience = std::chrono::milliseconds(100);
constexpr Duration kLongestWait = std::chrono::hours(24);

/// A member's status for other threads, which must not depend on the loop to learn of a lapse.
class SharedStatus {
 public:
  void set(const Member& member) {
    GroupStatus status = member.status();
    const std::lock_guard lock(mutex_);
    status_ = std::move(status);
    running_until_ = member.running_until();
  }

  GroupStatus get() const {
    const std::lock_guard lock(mutex_);
    GroupStatus status = status_;
    status.is_running = Instant::clock::now() < running_until_;
    if (!status.is_running && status.ended_because.empty()) status.ended_because = "it lapsed";
    return status;
  }

 private:
  mutable std::mutex mutex_;
  GroupStatus status_;
  Instant running_until_;
};

}  // namespace

Result<> check(const GroupOptions& options) {
  constexpr ErrorCode kBad = ErrorCode::invalid_argument;
  if (options.name.empty()) return fail(kBad, "a group needs a name");
  if (options.max_size < 1 || options.max_size > kMostSlots) {
    return fail(kBad, "the greatest size must be from 1 to {}, not {}", kMostSlots,
                options.max_size);
  }
  for (const auto& [what, count] :
       {std::pair("least size", options.min_size), std::pair("slots", options.slots)}) {
    if (count >= 1 && count <= options.max_size) continue;
    return fail(kBad, "the {} must be from 1 to the greatest size, {}, not {}", what,
                options.max_size, count);
  }
  if (options.patience < kLeastPatience || options.patience > kLongestWait) {
    return fail(kBad, "the patience must be from 0.1 s to a day, not {:g} s",
                to_seconds(options.patience));
  }
  if (options.gather < Duration() || options.gather > kLongestWait) {
    return fail(kBad, "the time to gather must be from 0 s to a day, not {:g} s",
                to_seconds(options.gather));
  }
  return {};
}

struct Group::Impl {
  Impl(Node& node, const GroupOptions& options)
      : transport(std::make_shared<service::NodeTransport>(node)),
        member(std::make_shared<Member>(transport, options)) {
    status->set(*member);
    member->on_change = [status = status, &it = *member] { status->set(it); };
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { transport->launch({}, bind(&Member::leave), {}); }

  /// A method of Member, with all its arguments but the options.
  template <class T, class... Parameters>
  service::NodeTransport::Work<T> bind(service::Task<Result<T>> (Member::*method)(Parameters...),
                                       auto... arguments) const {
    return std::bind_front(method, member, std::move(arguments)...);
  }

  std::shared_ptr<service::NodeTransport> transport;
  std::shared_ptr<Member> member;
  std::shared_ptr<SharedStatus> status = std::make_shared<SharedStatus>();
};

Result<Group> Group::create(Node& node, const GroupOptions& options) {
  if (const auto sound = check(options); !sound) return sound.error();
  if (node.addresses().empty()) {
    return fail(ErrorCode::invalid_argument,
                "a group's members call each other, so the node must be running and listen");
  }
  return Group(std::make_shared<Impl>(node, options));
}

Group::Group(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
Group::Group(Group&& other) noexcept = default;
Group& Group::operator=(Group&& other) noexcept = default;
Group::~Group() = default;

Result<Generation> Group::join(const Value& value, const WaitOptions& options) {
  return impl_->transport->wait_for(options, impl_->bind(&Member::join, value));
}

Result<std::string> Group::wait_for_end(const WaitOptions& options) {
  return impl_->transport->wait_for(options, impl_->bind(&Member::wait_for_end));
}

GroupStatus Group::status() const {
  return impl_->status->get();
}

Result<std::string> Group::host_of(std::int64_t rank, const WaitOptions& options) {
  return impl_->transport->wait_for(options, impl_->bind(&Member::host_of, rank));
}

Result<> Group::average(const std::vector<Tensor>& tensors, const AverageOptions& options) {
  return impl_->transport->wait_for({options.timeout, options.stop},
                                    impl_->bind(&Member::average, tensors, options));
}

void Group::skip_round(const std::string& reason) {
  impl_->transport->launch<void>({}, impl_->bind(&Member::skip_round, reason),
                                 [](const Result<>& /*done*/) {});
}

Result<> Group::leave(const WaitOptions& options) {
  return impl_->transport->wait_for(options, impl_->bind(&Member::leave));
}

Result<> Group::dissolve(const Value& reason, const WaitOptions& options) {
  return impl_->transport->wait_for(options, impl_->bind(&Member::dissolve, reason));
}

void Group::async_join(const Value& value, const WaitOptions& options,
                       Callback<Result<Generation>> done) {
  impl_->transport->launch(options, impl_->bind(&Member::join, value), std::move(done));
}

void Group::async_wait_for_end(const WaitOptions& options, Callback<Result<std::string>> done) {
  impl_->transport->launch(options, impl_->bind(&Member::wait_for_end), std::move(done));
}

void Group::async_host_of(std::int64_t rank, const WaitOptions& options,
                          Callback<Result<std::string>> done) {
  impl_->transport->launch(options, impl_->bind(&Member::host_of, rank), std::move(done));
}

void Group::async_average(const std::vector<Tensor>& tensors, const AverageOptions& options,
                          Callback<Result<>> done) {
  impl_->transport->launch({options.timeout, options.stop},
                           impl_->bind(&Member::average, tensors, options), std::move(done));
}

void Group::async_leave(const WaitOptions& options, Callback<Result<>> done) {
  impl_->transport->launch(options, impl_->bind(&Member::leave), std::move(done));
}

void Group::async_dissolve(const Value& reason, const WaitOptions& options,
                           Callback<Result<>> done) {
  impl_->transport->launch(options, impl_->bind(&Member::dissolve, reason), std::move(done));
}

}  // namespace hivekad
