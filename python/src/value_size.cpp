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
    ++size.items;
    size.bytes += 1 + content_bytes(object);
    if (size.bytes > enough.bytes || size.items > enough.items || depth > Value::kMaxDepth)
      return false;
    if (PyList_Check(object) || PyTuple_Check(object)) {
      for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(object); ++i) {
        if (!add(PySequence_Fast_GET_ITEM(object, i), depth + 1)) return false;
      }
    } else if (PyDict_Check(object)) {
      PyObject* key = nullptr;
      PyObject* value = nullptr;
      for (Py_ssize_t position = 0; PyDict_Next(object, &position, &key, &value) != 0;) {
        if (!add(key, depth + 1) || !add(value, depth + 1)) return false;
      }
    }
    return true;
  }

  static Py_ssize_t content_bytes(PyObject* object) {
    if (PyLong_CheckExact(object)) return 0;
    if (PyFloat_CheckExact(object)) return sizeof(double);
    if (PyUnicode_Check(object)) return PyUnicode_GetLength(object);
    if (PyBytes_Check(object)) return PyBytes_GET_SIZE(object);
    if (PyByteArray_Check(object)) return PyByteArray_GET_SIZE(object);
    return PyMemoryView_Check(object) ? PyMemoryView_GET_BUFFER(object)->len : 0;
  }
};

}  // namespace

ValueSize measure(nanobind::handle object, const ValueSize& enough) {
  Meter meter{enough};
  meter.add(object.ptr(), 0);
  return meter.size;
}

}  // namespace hivekad::python
