#pragma once

#include <string>
#include <vector>

#include <hivekad/schema.hpp>
#include <hivekad/tensor.hpp>

#include "binding.hpp"

namespace hivekad::python {

/// What Python knows as a Tensor.
struct Array {
  Tensor tensor;
  bool is_read_only = false;
};

/// Shares the elements of anything that has a buffer or DLPack, unless they are strided or on a
/// GPU.
Array to_tensor(Arg object);
/// Copies the bytes of any buffer, or the elements of any tensor.
std::string to_payload(Arg object, const char* name);
/// For a tensor that is to be changed: throws unless its elements are shared, and writable.
Tensor to_tensor_in_place(Arg object, std::size_t index);
nb::object tensor_of(Tensor tensor);

/// Fills in a type's buffer protocol, and DLPack.
int export_buffer(PyObject* self, Py_buffer* view, int flags);
void release_buffer(PyObject* self, Py_buffer* view);
nb::object export_capsule(const Tensor& tensor);

/// From TensorDescription tuples.
std::vector<TensorDescription> to_descriptions(Arg descriptions);
SchemaOptions to_schema_options(Arg device, Arg requires_grad, Arg variant);

}  // namespace hivekad::python
