#pragma once

#include <functional>
#include <memory>
#include <utility>

#include <nanobind/nanobind.h>

// How the library's threads and the interpreter share a process.
//
// A node's loop may be waiting for the GIL, in a validator, while it holds the mutex that nearly
// every call takes. So only the async_ calls are made with the GIL held, and their callbacks never
// touch Python.

namespace hivekad::python {

namespace nb = nanobind;

/// Releases the GIL for its lifetime.
class Released {
 public:
  Released() : state_(PyEval_SaveThread()) {}
  ~Released();
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;

 private:
  PyThreadState* state_;
};

auto without_gil(const auto& work) {
  const Released released;
  return work();
}

/// Where Python code runs, as far as it matters for what that code may wait for.
enum class Place { elsewhere, handler, loop };

/// Throws unless this thread may wait for a node.
void require_may_wait();
/// Runs signal handlers, and throws what they raise, such as KeyboardInterrupt.
void check_signals();

/// Runs the work with the GIL, from any thread. A Python exception becomes a std::runtime_error,
/// which is also thrown once the interpreter is exiting.
void with_python(Place place, const std::function<void()>& work);
/// The way to call Python code, which may still be running when the interpreter exits.
nb::object invoke(PyObject* function, const nb::tuple& arguments);

/// A reference that any thread may drop.
using Kept = std::shared_ptr<PyObject>;
Kept keep(nb::handle object);

/// Grows by one in the child of each fork.
unsigned generation();
/// Throws if the process has forked since then.
void require_generation(unsigned born);
/// Call before a node opens RocksDB, whose threads a fork leaves behind.
void claim_disk();

void dispose(unsigned born, std::function<void()> destroy);

/// Gives the object an owner that any thread may drop, with the GIL or without. After a fork, which
/// copies no threads, it is never destroyed.
template <class T>
std::shared_ptr<T> share(T object) {
  return {new T(std::move(object)),
          [born = generation()](T* shared) { dispose(born, [shared] { delete shared; }); }};
}

/// What a Python object has of a shared one.
template <class T>
class Handle {
 public:
  explicit Handle(std::shared_ptr<T> object) : object_(std::move(object)) {}

  const std::shared_ptr<T>& get() const {
    require_generation(born_);
    return object_;
  }
  T* operator->() const { return get().get(); }

 private:
  std::shared_ptr<T> object_;
  unsigned born_ = generation();
};

template <class T>
nb::object handle_of(std::shared_ptr<T> object) {
  return nb::cast(Handle<T>(std::move(object)));
}

/// Runs the work on a new thread, for which an exiting interpreter waits a moment.
void detach(std::function<void()> work);

}  // namespace hivekad::python
