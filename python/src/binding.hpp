#pragma once

#include <nanobind/nanobind.h>

// The module's functions take plain objects, None included, and convert them by hand, so that an
// error can name the argument that is wrong.

namespace hivekad::python {

namespace nb = nanobind;

/// An argument.
using Arg = nb::handle;

template <class>
auto any_object() {
  return nb::arg().none();
}

void add(nb::module_& module, const char* name, auto function) {
  [&]<class R, class... Args>(R (*plain)(Args...)) {
    module.def(name, plain, any_object<Args>()...);
  }(+function);
}

template <class T, class... Extra>
void add(nb::class_<T, Extra...>& type, const char* name, auto method) {
  [&]<class R, class Self, class... Args>(R (*plain)(Self, Args...)) {
    type.def(name, plain, any_object<Args>()...);
  }(+method);
}

void bind_averaging(nb::module_& module);
void bind_calls(nb::module_& module);
void bind_control(nb::module_& module);
void bind_coordination(nb::module_& module);
void bind_endpoint(nb::module_& module);
void bind_events(nb::module_& module);
void bind_interpreter(nb::module_& module);
void bind_models(nb::module_& module);
void bind_node(nb::module_& module);
void bind_streams(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_validators(nb::module_& module);

}  // namespace hivekad::python
