#include <utility>

#include <hivekad/registry.hpp>

#include "coordination/launcher_run.hpp"
#include "coordination/registry/member.hpp"
#include "service/node_transport.hpp"

namespace hivekad {
namespace {

using coordination::Member;

/// A shutdown writes two records for each.
constexpr std::int64_t kMostDispatchers = 65'536;
constexpr Duration kLeastTtl = std::chrono::milliseconds(100);

}  // namespace

Result<> check(const RegistryOptions& options) {
  const auto& [name, dispatchers, workers, ttl] = options;
  if (name.empty()) return fail(ErrorCode::invalid_argument, "a registry needs a name");
  if (dispatchers < 1 || dispatchers > kMostDispatchers) {
    return fail(ErrorCode::invalid_argument, "dispatchers must be from 1 to {}, not {}",
                kMostDispatchers, dispatchers);
  }
  if (workers < dispatchers || workers % dispatchers != 0) {
    return fail(ErrorCode::invalid_argument,
                "workers must be a multiple of the {} dispatchers, and above zero, not {}",
                dispatchers, workers);
  }
  if (ttl < kLeastTtl) {
    return fail(ErrorCode::invalid_argument, "the time to live must be at least 0.1 s, not {:g} s",
                to_seconds(ttl));
  }
  return {};
}

struct Registry::Impl : std::enable_shared_from_this<Impl> {
  Impl(Node& node, const RegistryOptions& options)
      : transport(node),
        member(transport, options, coordination::LauncherRun::from_environment().id) {}

  /// A method of Member, with all its arguments but the options.
  template <class T, class... Parameters>
  service::NodeTransport::Work<T> bind(service::Task<Result<T>> (Member::*method)(Parameters...),
                                       auto... arguments) {
    return std::bind_front(method, std::shared_ptr<Member>(shared_from_this(), &member),
                           std::move(arguments)...);
  }

  service::NodeTransport transport;
  Member member;
};

Result<Registry> Registry::create(Node& node, const RegistryOptions& options) {
  if (const auto sound = check(options); !sound) return sound.error();
  auto impl = std::make_shared<Impl>(node, options);
  impl->transport.launch({kForever}, impl->bind(&Member::start), {});
  return Registry(std::move(impl));
}

Registry::Registry(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
Registry::Registry(Registry&& other) noexcept = default;

Registry& Registry::operator=(Registry&& other) noexcept {
  const Registry old(std::exchange(impl_, std::exchange(other.impl_, nullptr)));
  return *this;
}

Registry::~Registry() {
  if (impl_) impl_->transport.cancel_calls();
}

Result<> Registry::register_dispatcher(std::int64_t id, const std::string& address,
                                       const WaitOptions& options) {
  return impl_->transport.wait_for(options, impl_->bind(&Member::register_dispatcher, id, address));
}

Result<std::string> Registry::wait_for_dispatcher(std::int64_t id, const WaitOptions& options) {
  return impl_->transport.wait_for(options, impl_->bind(&Member::wait_for_dispatcher, id));
}

Result<> Registry::register_worker(std::int64_t dispatcher, std::int64_t worker,
                                   const WaitOptions& options) {
  return impl_->transport.wait_for(options,
                                   impl_->bind(&Member::register_worker, dispatcher, worker));
}

Result<std::vector<std::int64_t>> Registry::wait_for_workers(std::int64_t dispatcher,
                                                             const WaitOptions& options) {
  return impl_->transport.wait_for(options, impl_->bind(&Member::wait_for_workers, dispatcher));
}

Result<> Registry::shut_down(const WaitOptions& options) {
  return impl_->transport.wait_for(options, impl_->bind(&Member::shut_down));
}

Result<> Registry::wait_for_shutdown(const WaitOptions& options) {
  return impl_->transport.wait_for(options, impl_->bind(&Member::wait_for_shutdown));
}

void Registry::async_register_dispatcher(std::int64_t id, const std::string& address,
                                         const WaitOptions& options, Callback<Result<>> done) {
  impl_->transport.launch(options, impl_->bind(&Member::register_dispatcher, id, address),
                          std::move(done));
}

void Registry::async_wait_for_dispatcher(std::int64_t id, const WaitOptions& options,
                                         Callback<Result<std::string>> done) {
  impl_->transport.launch(options, impl_->bind(&Member::wait_for_dispatcher, id), std::move(done));
}

void Registry::async_register_worker(std::int64_t dispatcher, std::int64_t worker,
                                     const WaitOptions& options, Callback<Result<>> done) {
  impl_->transport.launch(options, impl_->bind(&Member::register_worker, dispatcher, worker),
                          std::move(done));
}

void Registry::async_wait_for_workers(std::int64_t dispatcher, const WaitOptions& options,
                                      Callback<Result<std::vector<std::int64_t>>> done) {
  impl_->transport.launch(options, impl_->bind(&Member::wait_for_workers, dispatcher),
                          std::move(done));
}

void Registry::async_shut_down(const WaitOptions& options, Callback<Result<>> done) {
  impl_->transport.launch(options, impl_->bind(&Member::shut_down), std::move(done));
}

void Registry::async_wait_for_shutdown(const WaitOptions& options, Callback<Result<>> done) {
  impl_->transport.launch(options, impl_->bind(&Member::wait_for_shutdown), std::move(done));
}

}  // namespace hivekad
