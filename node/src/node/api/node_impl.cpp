#include "node/api/node_impl.hpp"

#include <algorithm>
#include <utility>

#include "dht/validators/validators.hpp"
#include "node/api/records.hpp"

namespace hivekad::node {
namespace {

std::unique_ptr<net::Loop> make_loop(const NodeOptions& options) {
  const Logger log(options.log, options.log_level);
  if (options.io_context == nullptr) return std::make_unique<net::Loop>(log);
  return std::make_unique<net::Loop>(*options.io_context, log);
}

}  // namespace

NodeImpl::NodeImpl(const NodeOptions& options)
    : has_own_thread_(options.io_context == nullptr),
      stop_timeout_(options.stop_timeout),
      loop_(make_loop(options)),
      signing_keys_(options.signing_keys) {}

void NodeImpl::add_signing_key(SigningKey key) {
  const std::lock_guard lock(keys_mutex_);
  if (std::ranges::count(signing_keys_, key.public_key(), &SigningKey::public_key) == 0) {
    signing_keys_.push_back(std::move(key));
  }
}

Result<Record> NodeImpl::sign(Record record) {
  const std::shared_lock lock(keys_mutex_);
  return dht::Validators::sign(signing_keys_, std::move(record));
}

std::string NodeImpl::warn_about(const Value& value) {
  std::string warning = stock_trouble_with(value);
  if (!warning.empty() && !has_warned_of_value_.exchange(true)) {
    post([warning](const Runtime* runtime) {
      if (runtime != nullptr) runtime->log()(LogLevel::warning, "{}", warning);
    });
  }
  return warning;
}

Result<> NodeImpl::start(Setup setup) {
  peer_id = setup.dht.peer_id;
  node_id = setup.store->node_id();
  limits = setup.limits;
  setup.dht.sign = [this](Record record) { return sign(std::move(record)); };
  Result<> outcome;
  loop_->run([&] {
    auto runtime = Runtime::start(*loop_, std::move(setup));
    if (runtime) {
      runtime_ = std::move(*runtime);
    } else {
      outcome = runtime.error();
    }
  });
  return outcome;
}

void NodeImpl::post(Task task) {
  {
    const std::lock_guard lock(mutex_);
    if (!is_closed_) {
      posted_.push_back(std::move(task));
      if (posted_.size() == 1) loop_->post([this] { run_posted(); });
      return;
    }
  }
  const auto self = shared_from_this();  // The task may drop the last handle.
  task(nullptr);
}

void NodeImpl::run(const Task& task) {
  loop_->run([&] { task(running()); });
}

void NodeImpl::dispatch(Task task) {
  if (loop_->would_deadlock()) return start_soon(std::move(task));
  loop_->run([&] { has_posted() ? post(std::move(task)) : task(running()); });
}

void NodeImpl::deliver(net::Task callback) {
  if (loop_->is_own_thread()) return loop_->guard(callback);
  post([this, callback = std::move(callback)](Runtime* /*runtime*/) { loop_->guard(callback); });
}

void NodeImpl::start_soon(Task start) {
  // A thread that has borrowed the loop finishes its own work, which spares waking the loop's.
  const bool is_borrowed = has_own_thread_ && loop_->in_turn() && !loop_->is_own_thread();
  if (!is_borrowed || is_leaving_ || has_posted()) return post(std::move(start));
  loop_->defer([self = shared_from_this(), start = std::move(start)] { start(self->running()); });
}

bool NodeImpl::has_posted() {
  const std::lock_guard lock(mutex_);
  return !posted_.empty();
}

void NodeImpl::run_posted() {
  const auto self = weak_from_this().lock();  // A task may drop the last handle.
  std::unique_lock lock(mutex_);
  const std::vector<Task> tasks = std::exchange(posted_, {});
  lock.unlock();
  for (const Task& task : tasks) loop_->catch_bugs([&] { task(running()); });
}

void NodeImpl::async_stop(const StopOptions& options, std::function<void()> done) {
  // The node stays alive until it has stopped, even if its last handle goes meanwhile.
  post([self = shared_from_this(), options, done = std::move(done)](Runtime* /*runtime*/) {
    self->loop_->run([&] {
      if (!self->runtime_) return self->loop_->guard(done);
      self->stop_waiters_.push_back(done);
      self->is_leaving_ = true;
      self->runtime_->leave(options.timeout.value_or(self->stop_timeout_),
                            [self] { self->finish(); });
    });
  });
}

StopResult NodeImpl::stop(const StopOptions& options) {
  if (!has_own_thread_) {
    // At the end of the turn, since this may be a callback from deep inside the runtime.
    loop_->run([self = shared_from_this()] { self->loop_->defer([self] { self->finish(); }); });
  } else if (loop_->would_deadlock()) {
    async_stop(options, [] {});
  } else {
    wait_for<bool>([&](const RuntimeOrError& /*runtime*/, const Callback<bool>& done) {
      async_stop(options, [done] { done(true); });
    });
    loop_->end_thread();
  }
  StopResult result;
  loop_->run([&] { result = stop_result_; });
  return result;
}

void NodeImpl::finish() {
  const auto self = shared_from_this();
  is_leaving_ = true;
  {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
  }
  if (runtime_) stop_result_ = runtime_->say_goodbye();
  runtime_.reset();
  run_posted();
  for (const auto& done : std::exchange(stop_waiters_, {})) loop_->guard(done);
}

UnixTime NodeImpl::expiration_after(Duration ttl) {
  // Large enough to show in a double for the next two hundred years.
  constexpr double kStep = 2e-6;
  // A clock that was put back by more than this was wrong, and must not be carried along.
  constexpr double kLongestLead = 10;
  const UnixTime now = unix_now();
  UnixTime last = last_stamp_.load();
  UnixTime stamp = 0;
  do {
    stamp = last - now > kLongestLead ? now : std::max(now, last + kStep);
  } while (!last_stamp_.compare_exchange_weak(last, stamp));
  return stamp + to_seconds(ttl);
}

}  // namespace hivekad::node
