// The only file that includes Asio, which is slow to compile.

#include "net/loop.hpp"

#include <atomic>
#include <csignal>
#include <exception>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>

#include "core/check.hpp"
#include "net/io/descriptor_watcher.hpp"
#include "net/turn_lock.hpp"

namespace hivekad::net {

namespace asio = boost::asio;

namespace {

/// The message of the exception that is being handled.
std::string what_was_thrown() try { throw; } catch (const std::exception& error) {
  return error.what();
} catch (...) {
  return "something that is no std::exception";
}

}  // namespace

// Naming the executor spares each operation the type erasure of Asio's default one.
using Executor = asio::io_context::executor_type;
using SystemTimer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;
using AsioDescriptor = asio::posix::basic_stream_descriptor<Executor>;

/// Shared with the handlers in the io_context, which may outlive the Loop.
///
/// Turns exclude each other by a mutex where a strand would be usual. It costs less, and it lets
/// any thread take a turn, so a node starts and stops whether or not its io_context is running.
class LoopState : public std::enable_shared_from_this<LoopState> {
 public:
  LoopState(asio::io_context& context, Logger log)
      : executor(context.get_executor()), log_(std::move(log)), system_timer_(executor) {}

  void start_thread(std::shared_ptr<asio::io_context> context) {
    // The thread inherits a full mask, which leaves signals to the program's own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    own_context_ = context;
    thread_ = std::thread([context = std::move(context)] {
      const auto work = asio::make_work_guard(*context);
      context->run();
    });
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  void stop() {
    std::vector<Task> dropped;
    turn([&] {
      const std::lock_guard lock(post_mutex_);
      stopped_ = true;
      dropped.swap(posted_);
      system_timer_.reset();
    });
    dropped.clear();
    if (!own_context_) return;
    end_thread();
    own_context_.reset();
  }

  void end_thread() {
    std::call_once(thread_ended_, [&] {
      if (!own_context_) return;
      own_context_->stop();
      // In a turn, the thread is this one or may be waiting for this one. It ends right after.
      in_turn() ? thread_.detach() : thread_.join();
    });
  }

  bool in_turn() const { return turn_lock_.is_held_here(); }

  template <class Work>
  void turn(const Work& work) {
    if (in_turn()) return run_task(work);
    const TurnLock::Guard guard(turn_lock_);
    run_task(work);
    if (guard.is_nested()) return;
    run_deferred();
    arm_system_timer();
  }

  void post(Task task) {
    const std::lock_guard lock(post_mutex_);
    if (stopped_) return;
    posted_.push_back(std::move(task));
    if (posted_.size() > 1) return;
    asio::post(executor, [self = shared_from_this()] { self->turn([&] { self->run_posted(); }); });
  }

  void report_callback() const { log_(LogLevel::error, "a callback threw: {}", what_was_thrown()); }

  void report_bug() {
    const std::string what = what_was_thrown();
    ++bugs;
    log_(LogLevel::error, "internal error, please report it: {}", what);
    abort_if_bugs_are_fatal(what);
  }

  /// A task given to Loop::defer(), or a scheduled Deferred, or neither once that is destroyed.
  struct DeferredWork {
    Task task;
    Deferred* owner = nullptr;
  };

  const Executor executor;
  std::vector<DeferredWork> deferred;
  Timer::Queue timers;
  std::atomic<std::uint64_t> bugs = 0;

 private:
  template <class Work>
  void run_task(const Work& work) {
    if (stopped_) return;
    try {
      work();
    } catch (...) {
      report_bug();
    }
  }

  void run_posted() {
    std::vector<Task> tasks = std::move(spare_);
    {
      const std::lock_guard lock(post_mutex_);
      tasks.swap(posted_);
    }
    for (Task& task : tasks) run_task(std::exchange(task, nullptr));
    tasks.clear();
    spare_ = std::move(tasks);
  }

  void run_deferred() {
    // NOLINTNEXTLINE(modernize-loop-convert): the tasks may add more
    for (std::size_t i = 0; i < deferred.size(); ++i) {
      DeferredWork work = std::exchange(deferred[i], {});
      if (work.owner != nullptr) {
        work.owner->slot_.reset();
        work.task = work.owner->task_;  // a copy, since it may destroy its owner
      }
      if (work.task) run_task(work.task);
    }
    deferred.clear();
  }

  void run_timers() {
    armed_for_.reset();
    const auto now = Clock::now();
    while (!timers.empty() && timers.begin()->first <= now) {
      Timer& timer = *timers.begin()->second;
      const Task task = std::exchange(timer.task_, nullptr);
      timer.cancel();
      run_task(task);
    }
  }

  /// Most timers are cancelled long before they are due. Waking once for nothing is cheaper than
  /// moving the system timer each time, so it only ever moves earlier.
  void arm_system_timer() {
    if (stopped_) return;
    if (timers.empty()) {
      // A caller's io_context must be able to run out of work.
      if (armed_for_ && !own_context_) {
        system_timer_->cancel();
        armed_for_.reset();
      }
      return;
    }
    const auto next = timers.begin()->first;
    if (armed_for_ && *armed_for_ <= next) return;
    armed_for_ = next;
    system_timer_->expires_at(next);
    system_timer_->async_wait([self = shared_from_this()](boost::system::error_code cancelled) {
      if (!cancelled) self->turn([&] { self->run_timers(); });
    });
  }

  Logger log_;
  std::shared_ptr<asio::io_context> own_context_;
  std::thread thread_;
  std::once_flag thread_ended_;

  TurnLock turn_lock_;
  std::optional<SystemTimer> system_timer_;
  std::optional<Clock::time_point> armed_for_;
  std::vector<Task> spare_;

  std::mutex post_mutex_;
  std::vector<Task> posted_;
  bool stopped_ = false;  // written under both mutexes
};

Loop::Loop(Logger log) {
  auto context = std::make_shared<asio::io_context>(1);
  state_ = std::make_shared<LoopState>(*context, std::move(log));
  state_->start_thread(std::move(context));
}

Loop::Loop(asio::io_context& context, Logger log)
    : state_(std::make_shared<LoopState>(context, std::move(log))) {}

// NOLINTNEXTLINE(bugprone-exception-escape): only arming the timer throws, and stopping does not
Loop::~Loop() {
  state_->stop();
}

void Loop::post(Task task) {
  state_->post(std::move(task));
}

void Loop::run(const Task& task) {
  const auto state = state_;  // the task may destroy this Loop
  std::exception_ptr thrown;
  state->turn([&] {
    try {
      task();
    } catch (...) {
      thrown = std::current_exception();
    }
  });
  if (thrown) std::rethrow_exception(thrown);
}

void Loop::end_thread() {
  state_->end_thread();
}

void Loop::defer(Task task) {
  HIVEKAD_CHECK(in_turn());
  state_->deferred.push_back({.task = std::move(task)});
}

bool Loop::in_turn() const {
  return state_->in_turn();
}

bool Loop::is_own_thread() const {
  return state_->executor.running_in_this_thread();
}

bool Loop::would_deadlock() const {
  return in_turn() || is_own_thread();
}

std::uint64_t Loop::bugs() const {
  return state_->bugs;
}

void Loop::report(LoopState& state, Thrower thrower) {
  thrower == Thrower::user ? state.report_callback() : state.report_bug();
}

std::function<void(Task)> make_poster(Loop& loop) {
  return [state = loop.state()](Task task) { state->post(std::move(task)); };
}

void Timer::start(Duration delay, Task task) {
  start_at(deadline_after(Clock::now(), delay), std::move(task));
}

void Timer::start_at(Clock::time_point deadline, Task task) {
  if (entry_) loop_.timers.erase(*entry_);
  entry_ = loop_.timers.emplace(deadline, this);
  task_.swap(task);
}

void Timer::cancel() {
  if (!entry_) return;
  loop_.timers.erase(*entry_);
  entry_.reset();
  Task().swap(task_);  // last, since the task may own this timer
}

Deferred::~Deferred() {
  if (slot_) loop_.deferred[*slot_].owner = nullptr;
}

void Deferred::schedule() {
  if (slot_) return;
  slot_ = loop_.deferred.size();
  loop_.deferred.push_back({.owner = this});
}

struct DescriptorWatcher::State {
  std::shared_ptr<LoopState> loop;
  std::optional<AsioDescriptor> descriptor;  // gone with the DescriptorWatcher

  static void wait(const std::shared_ptr<State>& state, AsioDescriptor::wait_type what, Task task) {
    state->descriptor->async_wait(what,
                                  [state, task = std::move(task)](boost::system::error_code error) {
                                    if (error == asio::error::operation_aborted) return;
                                    state->loop->turn([&] {
                                      if (state->descriptor) task();
                                    });
                                  });
  }
};

DescriptorWatcher::DescriptorWatcher(Loop& loop, int descriptor)
    : state_(std::make_shared<State>()) {
  state_->loop = loop.state();
  state_->descriptor.emplace(state_->loop->executor, descriptor);
}

DescriptorWatcher::~DescriptorWatcher() {
  state_->descriptor->release();
  state_->descriptor.reset();
}

void DescriptorWatcher::when_readable(Task task) {
  State::wait(state_, AsioDescriptor::wait_read, std::move(task));
}

void DescriptorWatcher::when_writable(Task task) {
  State::wait(state_, AsioDescriptor::wait_write, std::move(task));
}

}  // namespace hivekad::net
