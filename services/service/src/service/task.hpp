#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/operations.hpp>

namespace hivekad::service {

/// A T that may not be there yet: the result of a coroutine, or of a call with a callback. The work
/// starts at once, and goes on whether or not anybody awaits it. On the loop only.
///
/// A coroutine takes its parameters by value, since references may not outlive its first wait. And
/// GCC 12 destroys some temporaries of a co_await expression twice, so give braced arguments and
/// lambdas a name, or put the call in a statement of its own.
template <class T>
class [[nodiscard]] Task {
  struct State {
    std::optional<T> value;
    std::exception_ptr thrown;
    std::coroutine_handle<> waiter;
    bool is_abandoned = false;

    bool is_ready() const { return value || thrown; }
  };

  /// If it goes without a result, as when a simulated process is killed, the waiting coroutine is
  /// destroyed, and in turn whoever waits for that.
  struct Producer {
    Producer() = default;
    Producer(const Producer&) = delete;
    Producer& operator=(const Producer&) = delete;
    ~Producer() { release_waiter(); }

    void release_waiter() const {
      state->is_abandoned = !state->is_ready();
      const auto waiter = std::exchange(state->waiter, nullptr);
      if (waiter) state->is_abandoned ? waiter.destroy() : waiter.resume();
    }

    const std::shared_ptr<State> state = std::make_shared<State>();
  };

 public:
  // NOLINTNEXTLINE(readability-identifier-naming): the language looks for this name
  struct promise_type : Producer {
    promise_type() = default;
    Task get_return_object() { return Task(this->state); }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_value(T value) { this->state->value.emplace(std::move(value)); }
    void unhandled_exception() { this->state->thrown = std::current_exception(); }
  };

  /// Gives `start` a callback, and ends when that is called, which it may be once.
  static Task from_callback(const auto& start) {
    const auto producer = std::make_shared<Producer>();
    start(Callback<T>([producer](T value) {
      producer->state->value.emplace(std::move(value));
      producer->release_waiter();
    }));
    return Task(producer->state);
  }

  bool await_ready() const { return state_->is_ready(); }
  void await_suspend(std::coroutine_handle<> waiter) {
    if (state_->is_abandoned) return waiter.destroy();
    state_->waiter = waiter;
  }
  T await_resume() {
    if (state_->thrown) std::rethrow_exception(state_->thrown);
    return std::move(state_->value).value();
  }

 private:
  explicit Task(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// Calls `done` with the task's result, which may be before this returns. An exception is a bug of
/// ours, and becomes an error that says so.
template <class T>
void when_done(Task<Result<T>> task, std::type_identity_t<Callback<Result<T>>> done) {
  const auto follow = [](Task<Result<T>> running, Callback<Result<T>> tell) -> Task<bool> {
    Result<T> outcome = call_cancelled();
    try {
      outcome = co_await running;
    } catch (const std::exception& bug) {
      outcome = fail(ErrorCode::local_failure, "internal error, please report it: {}", bug.what());
    }
    if (tell) tell(std::move(outcome));
    co_return true;
  };
  static_cast<void>(follow(std::move(task), std::move(done)));
}

}  // namespace hivekad::service
