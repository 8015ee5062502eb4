#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <utility>
#include <vector>

#include <unistd.h>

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
  /// Stopped by cancel().
  std::stop_token token();

  /// For a call that has no async_ twin: runs `work(stop_token)` on a thread of its own.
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

/// As Call::in_background(...).get(). Only the main thread gets signals, so others do the work
/// themselves.
nb::object blocking(auto work, auto convert) {
  require_may_wait();
  if (gettid() == getpid()) return Call::in_background(std::move(work), convert).get();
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
Result<std::shared_ptr<T>> share_result(Result<T> result, std::shared_ptr<void> needs = {}) {
  if (!result) return result.error();
  return share(std::move(*result), std::move(needs));
}

/// For close() and stop(), which wait for handlers.
template <class T>
Call closing(std::shared_ptr<T> object, void (T::*close)()) {
  return Call::in_background(
      [object = std::move(object), close](const auto&) {
        (*object.*close)();
        return Result<>();
      },
      as_none);
}

/// Hands a log line to the package's own thread. It never blocks.
void post_log(int level, std::string_view line);

}  // namespace hivekad::python
