#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string_view>
#include <utility>
#include <vector>

#include <sys/syscall.h>
#include <unistd.h>

#include <hivekad/errors.hpp>
#include <hivekad/node.hpp>

#include "binding.hpp"
#include "interpreter.hpp"
#include "values.hpp"

namespace hivekad::python {

/// How long a wait may leave Ctrl-C unnoticed.
inline constexpr Duration kSignalInterval = std::chrono::milliseconds(50);

/// An operation under way, and then its outcome. It is finished without the GIL, and the outcome
/// becomes a Python object only in the thread that asks for it.
class Call {
 public:
  /// The callback for an async_ call. `convert(result)` makes the Python object, or throws.
  auto finisher(const auto& convert) const {
    return [state = state_, convert]<class T>(T result) {
      state->finish([convert, shared = std::make_shared<T>(std::move(result))]() -> nb::object {
        return convert(*shared);
      });
    };
  }
  /// The same for a callback that has no argument.
  std::function<void()> finisher() const {
    return [state = state_] { state->finish([]() -> nb::object { return nb::none(); }); };
  }
  /// Stopped by cancel().
  std::stop_token token();

  /// For serving or fetching a model, which has no async_ form: runs `work(stop_token)` on a thread
  /// of its own.
  static Call in_background(auto work, auto convert) {
    Call call;
    call.run([work = std::move(work), convert](const std::stop_token& stop) -> Outcome {
      return
          [convert, shared = std::make_shared<decltype(work(stop))>(work(stop))]() -> nb::object {
            return convert(*shared);
          };
    });
    return call;
  }

  /// Whether it has finished or was cancelled.
  bool is_done() const;
  bool is_cancelled() const;
  /// Returns is_done().
  bool wait(Duration timeout) const;
  /// Once it has finished.
  nb::object result();
  /// Waits for the result, and cancels the call if that is interrupted.
  nb::object get();
  /// As get(), for an operation that borrows from the caller: it has ended when this throws.
  nb::object get_to_the_end();
  /// Returns is_cancelled().
  bool cancel();

  /// Whether its caller gave it up without having seen its result.
  bool is_abandoned() const { return is_given_up_ && !result_; }
  /// The same operation, as if it had not been cancelled, though it was asked to stop.
  Call again() const;

  /// Has the ticket posted when it is done. Returns false, and posts nothing, if it is already.
  bool follow(std::int64_t ticket) const;

 private:
  using Outcome = std::function<nb::object()>;

  struct State {
    void finish(Outcome made);
    /// Unlocks.
    void announce(std::unique_lock<std::mutex>& lock);

    std::mutex mutex;
    std::condition_variable changed;
    std::atomic<bool> is_finished = false;
    Outcome outcome;
    std::vector<std::int64_t> tickets;
  };

  void run(std::function<Outcome(const std::stop_token&)> work);

  std::shared_ptr<State> state_ = std::make_shared<State>();
  std::stop_source stop_{std::nostopstate};
  unsigned born_ = generation();
  /// Written with both the GIL and the state's mutex.
  bool is_cancelled_ = false;
  bool is_given_up_ = false;
  nb::object result_;
};

/// Calls `start(call)` without the GIL, which the async_ calls of services need: once their node
/// has stopped, they take its mutex.
Call started(const auto& start) {
  Call call;
  without_gil([&] { start(call); });
  return call;
}

/// Calls an async_ method with the arguments, its options and a callback.
template <class Options = WaitOptions>
Call waiting(const auto& self, auto method, Arg timeout, auto convert, const auto&... arguments) {
  return started([&, &object = *self.get(), most = to_timeout(timeout)](Call& call) {
    (object.*method)(arguments..., Options{most, call.token()}, call.finisher(convert));
  });
}

/// For a wait that loses nothing when it times out. It calls `wait(timeout)` in short steps, so as
/// to notice Ctrl-C. `waiting_for` ends the message of a timeout.
auto in_steps(Duration timeout, std::string_view waiting_for, const auto& wait) {
  require_may_wait();
  const Instant deadline = deadline_after(Instant::clock::now(), timeout);
  for (;;) {
    const Instant start = Instant::clock::now();
    const Duration step = std::clamp<Duration>(deadline - start, {}, kSignalInterval);
    auto result = without_gil([&] { return wait(step); });
    const Instant now = Instant::clock::now();
    // An early timeout is not this step's: it is why a stream was reset.
    if (result || result.error().code != ErrorCode::timed_out || now < start + step) {
      return std::move(result).value();
    }
    check_signals();
    if (now >= deadline) {
      throw Exception(fail(ErrorCode::timed_out, "timed out after {:g} s {}", to_seconds(timeout),
                           waiting_for));
    }
  }
}

/// As Call::in_background(...).get(). Only the main thread gets signals, so others do the work
/// themselves.
nb::object blocking(auto work, auto convert) {
  require_may_wait();
  if (syscall(SYS_gettid) == getpid()) return Call::in_background(std::move(work), convert).get();
  auto result = without_gil([&] { return work(std::stop_token()); });
  return convert(result);
}

/// Converters for the most common results.
inline constexpr auto as_none = [](const Result<>& result) {
  result.value();
  return nb::none();
};
inline constexpr auto as_value = [](const auto& result) { return to_python(result.value()); };
inline constexpr auto as_bytes = [](const auto& result) { return bytes_of(result.value()); };
inline constexpr auto as_handle = [](const auto& result) { return handle_of(result.value()); };

/// share(), for what may have failed to start.
template <class T>
Result<std::shared_ptr<T>> share_result(Result<T> result) {
  if (!result) return result.error();
  return share(std::move(*result));
}

/// For what has an async_close(), whose callback waits for the running handlers.
template <class T>
Call closing(const Handle<T>& self) {
  return started([object = self.get()](const Call& call) {
    // The callback keeps the object, whose destructor would wait for those handlers.
    object->async_close([object, finish = call.finisher()] { finish(); });
  });
}

/// Hands a log line to the package's own thread. It never blocks.
void post_log(int level, std::string_view line);

}  // namespace hivekad::python
