#include "interpreter.hpp"

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include <pthread.h>
#include <unistd.h>

#include "binding.hpp"
#include "values.hpp"

namespace hivekad::python {
namespace {

using namespace std::chrono_literals;

thread_local Place place_of_thread = Place::elsewhere;

std::atomic<unsigned> forks = 0;
std::optional<unsigned> disk_generation;

std::atomic<bool> is_exiting = false;
/// Threads that saw `is_exiting` unset, and do not have the GIL yet.
std::atomic<int> entering = 0;
std::atomic<int> detached = 0;

/// Before 3.14, an exiting interpreter ends a thread that wants the GIL by unwinding its stack,
/// which C++ frames do not survive. Such a thread stays here instead, until the process ends.
/// It is never inlined, since the guard of a destructor's own frame need not run.
[[gnu::noinline]] void or_park(const auto& work) {
  struct Guard {
    bool has_returned = false;
    ~Guard() {
      while (!has_returned) pause();  // NOLINT(bugprone-infinite-loop)
    }
  } guard;
  work();
  guard.has_returned = true;
}

bool holds_gil() {
#ifdef Py_LIMITED_API
  // The stable ABI has no PyGILState_Check(). From 3.12 on, a thread has a current state only while
  // it holds the GIL. Before that, this would give the state of whichever thread holds it.
  return PyThreadState_GetDict() != nullptr;
#else
  return PyGILState_Check() != 0;
#endif
}

class Entered {
 public:
  explicit Entered(Place place) : outer_(place_of_thread) {
    ++entering;
    if (!is_exiting) state_ = PyGILState_Ensure();
    --entering;
    if (outer_ != Place::loop) place_of_thread = place;
  }
  ~Entered() {
    place_of_thread = outer_;
    if (state_) or_park([&] { PyGILState_Release(*state_); });
  }
  Entered(const Entered&) = delete;
  Entered& operator=(const Entered&) = delete;

  explicit operator bool() const { return state_.has_value(); }

 private:
  Place outer_;
  std::optional<PyGILState_STATE> state_;
};

std::string describe(nb::python_error& error) {
  // One that C code raised may be only a type and its arguments so far.
  error.restore();
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return to_text(call_package("_errors", "describe", nb::steal(value)), "the message");
}

void after_fork() {
  ++forks;
  entering = 0;
  detached = 0;
  place_of_thread = Place::elsewhere;
}

/// RocksDB's static destructors wait for its threads, for ever in the child of a fork.
void leave_before_rocksdb(int status, void* /*unused*/) {
  static_cast<void>(std::fflush(nullptr));
  _exit(status);
}

void prepare_exit() {
  if (disk_generation && disk_generation != generation()) on_exit(leave_before_rocksdb, nullptr);
  const Released released;
  const auto deadline = std::chrono::steady_clock::now() + 500ms;
  while (detached > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
  is_exiting = true;
  while (entering > 0) std::this_thread::sleep_for(1ms);
}

}  // namespace

Released::~Released() {
  or_park([&] { PyEval_RestoreThread(state_); });
}

void require_may_wait() {
  if (place_of_thread != Place::loop) return;
  throw Exception(
      {ErrorCode::would_deadlock, "a validator runs on the node's loop, and cannot wait"});
}

void check_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void with_python(Place place, const std::function<void()>& work) {
  const Entered entered(place);
  if (!entered) throw std::runtime_error("the Python interpreter is exiting");
  try {
    work();
  } catch (nb::python_error& error) {
    throw std::runtime_error(describe(error));
  }
}

nb::object invoke(PyObject* function, const nb::tuple& arguments) {
  PyObject* result = nullptr;
  or_park([&] { result = PyObject_CallObject(function, arguments.ptr()); });
  return checked(result);
}

Kept keep(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* kept) {
            // One of the library's threads may be in a turn of a loop.
            const Entered entered(!is_exiting && holds_gil() ? place_of_thread : Place::loop);
            if (entered) or_park([&] { Py_DECREF(kept); });
          }};
}

unsigned generation() {
  return forks.load(std::memory_order_relaxed);
}

void require_generation(unsigned born) {
  if (born == generation()) return;
  raise_error("inherited",
              "this object was inherited through fork(), which copies none of its threads: start a "
              "new DHT in this process");
}

void claim_disk() {
  if (disk_generation.value_or(generation()) != generation()) {
    raise_error("inherited",
                "data_dir cannot be used in a fork of a process that has used one: start this "
                "process with multiprocessing's 'spawn' method");
  }
  disk_generation = generation();
}

void dispose(unsigned born, std::function<void()> destroy) {
  if (born != generation() || is_exiting) return;
  if (place_of_thread == Place::loop) return detach(std::move(destroy));
  holds_gil() ? without_gil(destroy) : destroy();
}

void detach(std::function<void()> work) {
  ++detached;
  // Counts down even if the thread cannot be started.
  std::shared_ptr<void> counted(nullptr, [](void*) { --detached; });
  std::thread([counted = std::move(counted), work = std::move(work)]() mutable {
    std::exchange(work, nullptr)();
  }).detach();
}

void bind_interpreter(nb::module_& module) {
  pthread_atfork(nullptr, nullptr, after_fork);
  add(module, "prepare_exit", prepare_exit);
  add(module, "in_callback", [] { return place_of_thread != Place::elsewhere; });
}

}  // namespace hivekad::python
