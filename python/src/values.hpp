#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <nanobind/nanobind.h>

#include <hivekad/id.hpp>
#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>
#include <hivekad/time.hpp>
#include <hivekad/value.hpp>

#include "interpreter.hpp"

// Conversions between Python's objects and ours. All need the GIL. `name` is what an error calls
// the argument.

namespace hivekad::python {

namespace nb = nanobind;

/// Takes a new reference from the C API, or throws the error that null stands for.
nb::object checked(PyObject* object);

/// What a named tuple's constructor returns, without running it: it is Python code, and slow.
nb::object named_tuple(nb::handle type, const nb::tuple& fields);

/// Something from the Python half of the package.
nb::object package(const char* module, const char* name);

template <class... Args>
nb::object call_package(const char* module, const char* name, Args&&... arguments) {
  return invoke(package(module, name).ptr(), nb::make_tuple(std::forward<Args>(arguments)...));
}

/// One of the named tuples in _results.py.
template <class... Fields>
nb::object named(const char* type, Fields&&... fields) {
  return call_package("_results", type, std::forward<Fields>(fields)...);
}

/// Refuses an object whose msgpack is sure to be over the bound of that name, without converting
/// it.
Result<Value> to_value(nb::handle object, std::uint64_t max_bytes, std::string_view bound);
/// Within bounds that only a mistake reaches.
Value to_value(nb::handle object);
/// Hashes the key, unless it is a KeyId.
Id to_key_id(nb::handle key);
nb::object to_python(const Value& value);
/// For a dictionary's key, which has to be hashable whatever a peer has stored.
nb::object to_python_key(const Value& value);

/// Bytes that are not UTF-8, as in a path, are escaped.
nb::object text_of(std::string_view text);
nb::object bytes_of(std::string_view bytes);
nb::object texts_of(const std::vector<std::string>& texts);
nb::object peer_of(const PeerId& peer);

nb::object list_of(const auto& items, const auto& convert) {
  nb::object list = checked(PyList_New(std::ssize(items)));
  for (Py_ssize_t i = 0; const auto& item : items) {
    PyList_SetItem(list.ptr(), i++, nb::cast(convert(item)).release().ptr());
  }
  return list;
}

nb::object exception_of(const Error& error);
[[noreturn]] void raise_error(std::string_view code, std::string_view message);
[[noreturn]] void wrong_type(const char* name, const char* wanted, nb::handle object);

bool to_flag(nb::handle object);
std::int64_t to_integer(nb::handle object, const char* name);
std::uint64_t to_count(nb::handle object, const char* name);
double to_real(nb::handle object, const char* name);
/// From seconds.
Duration to_duration(nb::handle object, const char* name);
/// None is as good as for ever.
Duration to_timeout(nb::handle object);
std::string to_text(nb::handle object, const char* name);
std::vector<std::string> to_texts(nb::handle objects, const char* name);
/// Copies any object that has a buffer.
std::string to_bytes(nb::handle object, const char* name);
/// None is an empty path.
std::filesystem::path to_path(nb::handle object, const char* name);

}  // namespace hivekad::python
