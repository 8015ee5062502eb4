#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include <hivekad/time.hpp>

#include "core/logger.hpp"

namespace boost::asio {
class io_context;
}

namespace hivekad::net {

using Clock = std::chrono::steady_clock;
using Task = std::function<void()>;

class LoopState;

/// Runs one node's work in turns, never two at once, so that its state needs no locks. "On the
/// loop" means inside a turn. Everything else in net is made, used and destroyed on the loop, and
/// goes before its Loop does. An exception from a task is a bug of ours, as in catch_bugs().
class Loop {
 public:
  /// With an io_context and a thread of its own.
  explicit Loop(Logger log = {});
  /// On the caller's io_context, which must outlive this object. Any number of threads may run
  /// it, or none yet, and any number of loops may share it.
  explicit Loop(boost::asio::io_context& context, Logger log = {});
  /// Waits for a turn under way on another thread, and drops the tasks that have not run. It may
  /// be called from a turn. Handlers left in the io_context do nothing, whether run or destroyed.
  ~Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  /// Runs the task in a later turn, in the order of posting. Thread-safe.
  void post(Task task);

  /// Runs the task now, on this thread, as a turn (or as part of the turn that this thread is
  /// in), after waiting for a turn on another thread to end. It works whether or not the
  /// io_context is running, so it is the way to start and stop. Thread-safe. What the task throws
  /// reaches the caller. Turns of different loops may call this on each other without deadlock.
  void run(const Task& task);

  /// Ends the loop's own thread, if it has one. From then on only run() has any effect.
  /// Thread-safe, but not from a turn.
  void end_thread();

  /// Runs the task at the end of this turn. On the loop only.
  void defer(Task task);

  /// Whether this thread is in one of this loop's turns. Thread-safe.
  bool in_turn() const;
  /// Whether this thread is running the io_context, and not just taking a turn through run().
  /// Thread-safe.
  bool is_own_thread() const;
  /// Whether this thread is in a turn or is running the io_context, so that it must not wait for
  /// the loop. Thread-safe.
  bool would_deadlock() const;

  /// Calls a user's callback. What that throws is logged, and goes no further.
  template <class Callback>
  void guard(Callback&& callback) {
    call(std::forward<Callback>(callback), Thrower::user);
  }

  /// Calls code of ours whose caller has to clean up whatever happens. An exception is a bug: it
  /// is logged and counted, it fails any test, and this returns false.
  template <class Work>
  bool catch_bugs(Work&& work) {
    return call(std::forward<Work>(work), Thrower::library);
  }

  /// How many such exceptions there have been.
  std::uint64_t bugs() const;

  /// For the socket wrappers.
  const std::shared_ptr<LoopState>& state() const { return state_; }

 private:
  enum class Thrower { user, library };

  template <class Work>
  bool call(Work&& work, Thrower thrower) {
    LoopState& state = *state_;  // lasts for the turn, even if the work destroys this Loop
    try {
      std::forward<Work>(work)();
      return true;
    } catch (...) {
      report(state, thrower);
      return false;
    }
  }

  /// Reports the exception that is being handled.
  static void report(LoopState& state, Thrower thrower);

  std::shared_ptr<LoopState> state_;
};

/// Its task never runs after cancel(), a new start() or destruction, and may do any of those.
/// All of a loop's timers share one system timer, so starting and cancelling are cheap.
class Timer {
 public:
  explicit Timer(Loop& loop) : loop_(*loop.state()) {}
  ~Timer() { cancel(); }
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void start(Duration delay, Task task);
  void start_at(Clock::time_point deadline, Task task);
  void cancel();
  bool pending() const { return entry_.has_value(); }

 private:
  friend class LoopState;
  using Queue = std::multimap<Clock::time_point, Timer*>;

  LoopState& loop_;
  std::optional<Queue::iterator> entry_;
  Task task_;
};

/// A task that runs once at the end of each turn in which it was scheduled, however often that
/// was, and never after destruction. It allocates nothing if it captures only `this`.
class Deferred {
 public:
  Deferred(Loop& loop, Task task) : loop_(*loop.state()), task_(std::move(task)) {}
  ~Deferred();
  Deferred(const Deferred&) = delete;
  Deferred& operator=(const Deferred&) = delete;

  void schedule();

 private:
  friend class LoopState;

  LoopState& loop_;
  std::optional<std::size_t> slot_;
  Task task_;
};

}  // namespace hivekad::net
