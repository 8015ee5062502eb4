#include "call.hpp"

#include <algorithm>
#include <atomic>

#include <pthread.h>

#include "binding.hpp"

namespace hivekad::python {
namespace {

/// What the library's threads have for the package's own: the tickets of calls that are done, and
/// log lines. That thread takes the GIL once for all that has gathered.
struct NotificationQueue {
  /// Past this, log lines are dropped.
  static constexpr std::size_t kMaxItems = 10'000;

  void post(Value item, bool may_drop = false) {
    std::unique_lock lock(mutex);
    if (may_drop && items.size() >= kMaxItems) return;
    items.push_back(std::move(item));
    lock.unlock();
    arrived.notify_one();
  }

  Value take() {
    std::unique_lock lock(mutex);
    arrived.wait(lock, [&] { return !items.empty(); });
    return Value(std::exchange(items, {}));
  }

  std::mutex mutex;
  std::condition_variable arrived;
  List items;
  std::atomic<int> least_log_level = 0;
};

// Never destroyed, since a thread may be waiting in it. The child of a fork gets a new one.
NotificationQueue* notifications = nullptr;

}  // namespace

void Call::State::finish(Outcome made) {
  std::unique_lock lock(mutex);
  outcome = std::move(made);
  is_finished = true;
  announce(lock);
}

void Call::State::announce(std::unique_lock<std::mutex>& lock) {
  const auto due = std::exchange(tickets, {});
  lock.unlock();
  changed.notify_all();
  for (const std::int64_t ticket : due) notifications->post(ticket);
}

std::stop_token Call::token() {
  if (!stop_.stop_possible()) stop_ = std::stop_source();
  return stop_.get_token();
}

void Call::run(std::function<Outcome(const std::stop_token&)> work) {
  detach([state = state_, stop = token(), work = std::move(work)]() mutable {
    Outcome outcome;
    try {
      outcome = work(stop);
    } catch (...) {
      outcome = [thrown = std::current_exception()]() -> nb::object {
        std::rethrow_exception(thrown);
      };
    }
    // First, so that what it borrowed is free again when the caller goes on.
    work = nullptr;
    state->finish(std::move(outcome));
  });
}

bool Call::is_done() const {
  return is_cancelled() || state_->is_finished;
}

bool Call::is_cancelled() const {
  require_generation(born_);
  return is_cancelled_;
}

bool Call::wait(Duration timeout) const {
  using Clock = std::chrono::steady_clock;
  if (is_done()) return true;
  require_may_wait();
  // This copy keeps a fork from destroying the condition variable that this thread waits on.
  const auto state = state_;
  const auto deadline = Clock::now() + timeout;
  do {
    const bool has_ended = without_gil([&] {
      std::unique_lock lock(state->mutex);
      return state->changed.wait_until(lock, std::min(deadline, Clock::now() + kSignalInterval),
                                       [&] { return is_cancelled_ || state->is_finished; });
    });
    if (has_ended) return true;
    check_signals();
  } while (Clock::now() < deadline);
  return false;
}

nb::object Call::result() {
  require_generation(born_);
  if (!state_->is_finished) throw std::logic_error("the call has not finished");
  if (!result_) result_ = state_->outcome();
  return result_;
}

nb::object Call::get() {
  try {
    wait(to_timeout(nb::none()));
  } catch (...) {
    cancel();
    throw;
  }
  return result();
}

nb::object Call::get_to_the_end() {
  try {
    return get();
  } catch (...) {
    without_gil([state = state_] {
      std::unique_lock lock(state->mutex);
      state->changed.wait(lock, [&] { return state->is_finished.load(); });
    });
    throw;
  }
}

bool Call::cancel() {
  require_generation(born_);
  is_given_up_ = true;
  std::unique_lock lock(state_->mutex);
  if (is_cancelled_ || state_->is_finished) return is_cancelled_;
  is_cancelled_ = true;
  state_->announce(lock);
  if (stop_.stop_possible()) without_gil([&] { stop_.request_stop(); });
  return true;
}

Call Call::again() const {
  require_generation(born_);
  Call other;
  other.state_ = state_;
  return other;
}

bool Call::follow(std::int64_t ticket) const {
  require_generation(born_);
  const std::lock_guard lock(state_->mutex);
  if (is_cancelled_ || state_->is_finished) return false;
  state_->tickets.push_back(ticket);
  return true;
}

void post_log(int level, std::string_view line) {
  if (level >= notifications->least_log_level) notifications->post(Tuple{level, line}, true);
}

void bind_calls(nb::module_& module) {
  notifications = new NotificationQueue();
  pthread_atfork(nullptr, nullptr, [] { notifications = new NotificationQueue(); });
  add(module, "take_notifications",
      [] { return to_python(without_gil([] { return notifications->take(); })); });
  add(module, "drop_logs_below", [](int level) { notifications->least_log_level = level; });
  add(module, "end_notifications", [] { notifications->post({}); });

  nb::class_<Call> type(module, "Call");
  type.def("done", &Call::is_done)
      .def("cancelled", &Call::is_cancelled)
      .def("abandoned", &Call::is_abandoned)
      .def("result", &Call::result)
      .def("get", &Call::get)
      .def("get_to_the_end", &Call::get_to_the_end)
      .def("cancel", &Call::cancel)
      .def("again", &Call::again)
      .def("follow", &Call::follow);
  add(type, "wait", [](const Call& self, Arg timeout) { return self.wait(to_timeout(timeout)); });
}

}  // namespace hivekad::python
