#include <mutex>
#include <utility>

#include <hivekad/lease.hpp>

#include "node/api/calls.hpp"
#include "node/api/records.hpp"

namespace hivekad {

using node::Call;
using node::RuntimeOrError;

namespace {

StoreResult no_lease() {
  return {.error = Error{ErrorCode::cancelled, "there is no lease"}};
}

/// Written on the loop, and read anywhere.
class LastRenewal {
 public:
  void set(StoreResult result) {
    const std::lock_guard lock(mutex_);
    result_ = std::move(result);
  }

  StoreResult get() {
    const std::lock_guard lock(mutex_);
    return result_;
  }

 private:
  std::mutex mutex_;
  StoreResult result_;
};

}  // namespace

struct Lease::State {
  static Call<Result<Lease>> keeping(const std::shared_ptr<node::NodeImpl>& host, const Key& key,
                                     const Value& value, const LeaseOptions& options) {
    const auto sound = node::check_ttl(options.ttl);
    host->warn_about(value);
    auto record = sound ? node::to_record(key.id, value, options.subkey, 0) : sound.error();
    return [host, options, record = std::move(record)](const RuntimeOrError& runtime,
                                                       Callback<Result<Lease>> done) mutable {
      if (!record || !runtime) return done(record ? runtime.error() : record.error());
      dht::Leases& leases = (*runtime)->dht().leases();
      const std::stop_token stop = node::stop_on_loop(**runtime, options.stop, done);
      const auto last = std::make_shared<LastRenewal>();
      const dht::LeaseId id = leases.next_id();
      // The runtime holds these, so they must not keep the node alive.
      const auto on_outcome = [impl = host.get(), id, last,
                               first = std::make_shared<Callback<Result<Lease>>>(std::move(done))](
                                  const dht::WriteOutcome& outcome) {
        last->set(node::to_result(outcome));
        const auto tell = std::exchange(*first, nullptr);
        if (!tell) return;
        if (outcome.error) return tell(*outcome.error);
        tell(Lease(std::make_shared<State>(State{impl->shared_from_this(), id, last})));
      };
      const auto stamp = [impl = host.get(), ttl = options.ttl] {
        return impl->expiration_after(ttl);
      };
      leases.keep(id, {std::move(*record), options.ttl, stamp, on_outcome, options.linger},
                  options.timeout, stop);
    };
  }

  Call<StoreResult> updating(const Value& value, const CallOptions& options) const {
    node->warn_about(value);
    return [id = id, options, record = node::to_record({}, value, {}, 0)](
               const RuntimeOrError& runtime, Callback<StoreResult> done) mutable {
      if (!record || !runtime) return done({.error = record ? runtime.error() : record.error()});
      const std::stop_token stop = node::stop_on_loop(**runtime, options.stop, done);
      (*runtime)->dht().leases().update(
          id, std::move(record->value), options.timeout,
          [done = std::move(done)](const dht::WriteOutcome& outcome) {
            done(node::to_result(outcome));
          },
          stop);
    };
  }

  Call<bool> closing() const {
    return [id = id](const RuntimeOrError& runtime, Callback<bool> done) {
      if (!runtime) return done(false);
      (*runtime)->dht().leases().close(id, [done = std::move(done)] { done(true); });
    };
  }

  const std::shared_ptr<node::NodeImpl> node;
  const dht::LeaseId id;
  const std::shared_ptr<LastRenewal> last;
};

Result<Lease> Node::keep_alive(const Key& key, const Value& value, const LeaseOptions& options) {
  return impl_->wait_for(Lease::State::keeping(impl_, key, value, options));
}

void Node::async_keep_alive(const Key& key, const Value& value, const LeaseOptions& options,
                            Callback<Result<Lease>> done) {
  impl_->launch(Lease::State::keeping(impl_, key, value, options), std::move(done));
}

Lease& Lease::operator=(Lease&& other) noexcept {
  const Lease old(std::exchange(state_, std::exchange(other.state_, nullptr)));
  return *this;
}

Lease::~Lease() {
  if (state_) state_->node->launch(state_->closing(), {});
}

StoreResult Lease::update(const Value& value, const CallOptions& options) {
  return state_ ? state_->node->wait_for(state_->updating(value, options)) : no_lease();
}

void Lease::async_update(const Value& value, const CallOptions& options,
                         std::function<void(StoreResult)> done) {
  if (state_) return state_->node->launch(state_->updating(value, options), std::move(done));
  if (done) done(no_lease());
}

void Lease::cancel() {
  if (!state_) return;
  auto& impl = *state_->node;
  if (impl.has_own_thread() && !impl.loop().would_deadlock()) {
    impl.wait_for(state_->closing());
  } else {
    impl.launch(state_->closing(), {});
  }
}

void Lease::async_cancel(std::function<void()> done) {
  const auto tell = [done = std::move(done)](bool /*was_running*/) {
    if (done) done();
  };
  state_ ? state_->node->launch<bool>(state_->closing(), tell) : tell(false);
}

StoreResult Lease::last_renewal() const {
  return state_ ? state_->last->get() : no_lease();
}

}  // namespace hivekad
