#include "value_size.hpp"

#include <hivekad/value.hpp>

namespace hivekad::python {
namespace {

/// Runs no Python code, so nothing can change under it.
struct Meter {
  const ValueSize enough;
  ValueSize size;

  /// Returns whether to go on.
  bool add(PyObject* object, std::size_t depth) {
    if (depth > Value::kMaxDepth) return false;
    // Numbers come first, since on the stable ABI each other check is a call.
    if (PyFloat_CheckExact(object)) return count(sizeof(double));
    if (PyLong_CheckExact(object)) return count(0);
    if (!count(content_bytes(object))) return false;
    if (PyList_Check(object)) return add_items(nanobind::borrow<nanobind::list>(object), depth);
    if (PyTuple_Check(object)) return add_items(nanobind::borrow<nanobind::tuple>(object), depth);
    if (PyDict_Check(object)) {
      PyObject* key = nullptr;
      PyObject* value = nullptr;
      for (Py_ssize_t position = 0; PyDict_Next(object, &position, &key, &value) != 0;) {
        if (!add(key, depth + 1) || !add(value, depth + 1)) return false;
      }
    }
    return true;
  }

  bool add_items(const auto& sequence, std::size_t depth) {
    for (std::size_t i = 0, length = sequence.size(); i < length; ++i) {
      if (!add(sequence[i].ptr(), depth + 1)) return false;
    }
    return true;
  }

  bool count(Py_ssize_t content) {
    ++size.items;
    size.bytes += 1 + content;
    return size.bytes <= enough.bytes && size.items <= enough.items;
  }

  static Py_ssize_t content_bytes(PyObject* object) {
    if (PyUnicode_Check(object)) return PyUnicode_GetLength(object);
    if (PyBytes_Check(object)) return PyBytes_Size(object);
    if (PyByteArray_Check(object)) return PyByteArray_Size(object);
    if (!PyMemoryView_Check(object)) return 0;
    return nanobind::cast<Py_ssize_t>(nanobind::getattr(object, "nbytes"));
  }
};

}  // namespace

ValueSize measure(nanobind::handle object, const ValueSize& enough) {
  Meter meter{enough};
  meter.add(object.ptr(), 0);
  return meter.size;
}

}  // namespace hivekad::python
