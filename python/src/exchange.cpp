// How elements cross without a copy: the buffer protocol, and DLPack.

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <optional>
#include <string_view>

#include <dlpack/dlpack.h>

#include <hivekad/dlpack.hpp>
#include <hivekad/errors.hpp>

#include "interpreter.hpp"
#include "tensors.hpp"
#include "values.hpp"

namespace hivekad::python {
namespace {

constexpr const char* kCapsuleName = "dltensor";

struct Format {
  const char* code;
  DType dtype;
};

/// The codes of Python's struct module, for 64-bit Linux. The first of a dtype is the one we give.
constexpr auto kFormats = std::to_array<Format>({{"?", DType::boolean},
                                                 {"B", DType::uint8},
                                                 {"c", DType::uint8},
                                                 {"H", DType::uint16},
                                                 {"I", DType::uint32},
                                                 {"L", DType::uint64},
                                                 {"Q", DType::uint64},
                                                 {"b", DType::int8},
                                                 {"h", DType::int16},
                                                 {"i", DType::int32},
                                                 {"l", DType::int64},
                                                 {"q", DType::int64},
                                                 {"e", DType::float16},
                                                 {"f", DType::float32},
                                                 {"d", DType::float64},
                                                 {"Zf", DType::complex64},
                                                 {"Zd", DType::complex128}});

DType dtype_of_buffer(const Py_buffer& view) {
  std::string_view code = view.format;
  if (code.find_first_of("@=<") == 0) code.remove_prefix(1);
  for (const Format& format : kFormats) {
    if (format.code == code && std::cmp_equal(element_size(format.dtype), view.itemsize)) {
      return format.dtype;
    }
  }
  throw Exception(fail(ErrorCode::invalid_argument,
                       "a tensor's elements must be little-endian numbers, not of format '{}'",
                       view.format));
}

Array from_buffer(Arg object) {
  const nb::object memory = checked(PyMemoryView_FromObject(object.ptr()));
  Py_buffer view;
  if (PyObject_GetBuffer(memory.ptr(), &view, PyBUF_FULL_RO) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
  const Tensor::Shape shape(view.shape, view.shape + view.ndim);
  const DType dtype = dtype_of_buffer(view);
  const std::span bytes(static_cast<char*>(view.buf), static_cast<std::size_t>(view.len));
  if (PyBuffer_IsContiguous(&view, 'C') != 0 && is_aligned(bytes.data(), dtype)) {
    return {Tensor::borrow(shape, dtype, bytes, keep(memory)).value(), view.readonly != 0};
  }
  Tensor copy = Tensor::zeros(shape, dtype).value();
  if (PyBuffer_ToContiguous(copy.mutable_bytes().data(), &view, view.len, 'C') != 0) {
    throw nb::python_error();
  }
  return {std::move(copy)};
}

/// The capsule is kept rather than used up, so that its producer's deleter runs with the GIL.
Tensor from_capsule(const nb::object& capsule) {
  auto* source = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), kCapsuleName));
  if (source == nullptr) throw nb::python_error();
  struct Borrowed {
    DLManagedTensor managed;
    Kept capsule;
  };
  auto* borrowed = new Borrowed{{.dl_tensor = source->dl_tensor}, keep(capsule)};
  borrowed->managed.manager_ctx = borrowed;
  borrowed->managed.deleter = [](DLManagedTensor* it) {
    delete static_cast<Borrowed*>(it->manager_ctx);
  };
  return from_dlpack(&borrowed->managed).value();
}

/// Empty for anything in host memory.
std::optional<std::uint32_t> gpu_index_of(Arg object) {
  if (!nb::hasattr(object, "__dlpack_device__")) return std::nullopt;
  const nb::object index = call_package("_devices", "device_index", object);
  return index.is_none() ? std::nullopt : std::optional(nb::cast<std::uint32_t>(index));
}

/// A buffer's shape, and then its strides.
using Layout = std::vector<Py_ssize_t>;

}  // namespace

Array to_tensor(Arg object) {
  if (nb::isinstance<Array>(object)) return nb::cast<const Array&>(object);
  // Some libraries' arrays claim to have a buffer even on a GPU.
  const auto device_index = gpu_index_of(object);
  if (!device_index && PyObject_CheckBuffer(object.ptr()) != 0) return from_buffer(object);
  if (!nb::hasattr(object, "__dlpack__")) wrong_type("data", "bytes, an array or a tensor", object);
  Tensor tensor = from_capsule(call_package("_devices", "host_capsule", object));
  tensor.set_requires_grad(to_flag(nb::getattr(object, "requires_grad", nb::none())));
  tensor.set_device_index(device_index);
  return {std::move(tensor)};
}

std::string to_payload(Arg object, const char* name) {
  const bool is_host_buffer = PyObject_CheckBuffer(object.ptr()) != 0 && !gpu_index_of(object);
  if (is_host_buffer || !nb::hasattr(object, "__dlpack__")) return to_bytes(object, name);
  return std::string(to_tensor(object).tensor.bytes());
}

Tensor to_tensor_in_place(Arg object, std::size_t index) {
  if (gpu_index_of(object)) {
    throw Exception(fail(ErrorCode::invalid_argument,
                         "tensor {} is on a GPU, where only a torch tensor can change in place, "
                         "and not with return_future: average a copy in host memory instead",
                         index));
  }
  Array array = to_tensor(object);
  // Elements that had to be copied are at another address the second time.
  const bool is_copy = array.tensor.bytes().data() != to_tensor(object).tensor.bytes().data();
  if (array.tensor.size() == 0 || !(is_copy || array.is_read_only)) return std::move(array.tensor);
  throw Exception(fail(ErrorCode::invalid_argument, "tensor {} is {}, so it cannot change in place",
                       index, is_copy ? "not contiguous and aligned" : "read-only"));
}

nb::object tensor_of(Tensor tensor) {
  return nb::cast(Array{std::move(tensor)});
}

int export_buffer(PyObject* self, Py_buffer* view, int flags) {
  view->obj = nullptr;
  if (!nb::inst_ready(self)) {
    PyErr_SetString(PyExc_BufferError, "the tensor has not been initialized");
    return -1;
  }
  auto& [tensor, is_read_only] = *nb::inst_ptr<Array>(self);
  const auto* format = std::ranges::find(kFormats, tensor.dtype(), &Format::dtype);
  const bool is_typed = (flags & PyBUF_FORMAT) != 0;
  if (is_typed && format == kFormats.end()) {
    PyErr_Format(PyExc_BufferError, "a buffer cannot hold %s: use DLPack, or view() it as integers",
                 std::string(to_string(tensor.dtype())).c_str());
    return -1;
  }
  const std::span<char> bytes = tensor.mutable_bytes();
  if (PyBuffer_FillInfo(view, self, bytes.data(), std::ssize(bytes), is_read_only ? 1 : 0, flags) !=
      0) {
    return -1;
  }
  if (!is_typed || (flags & PyBUF_ND) == 0) return 0;

  const std::size_t axes = tensor.shape().size();
  auto* layout = new Layout(2 * axes);
  view->itemsize = static_cast<Py_ssize_t>(element_size(tensor.dtype()));
  auto stride = static_cast<std::size_t>(view->itemsize);
  for (std::size_t axis = axes; axis-- > 0;) {
    (*layout)[axis] = tensor.shape()[axis];
    (*layout)[axes + axis] = static_cast<Py_ssize_t>(stride);
    stride *= static_cast<std::size_t>(tensor.shape()[axis]);
  }
  view->internal = layout;
  view->format = const_cast<char*>(format->code);
  view->ndim = static_cast<int>(axes);
  view->shape = layout->data();
  view->strides = view->strides != nullptr ? layout->data() + axes : nullptr;
  if ((flags & PyBUF_F_CONTIGUOUS) != PyBUF_F_CONTIGUOUS || PyBuffer_IsContiguous(view, 'F') != 0) {
    return 0;
  }
  PyBuffer_Release(view);
  PyErr_SetString(PyExc_BufferError, "a tensor is row-major");
  return -1;
}

void release_buffer(PyObject* /*self*/, Py_buffer* view) {
  delete static_cast<Layout*>(view->internal);
}

nb::object export_capsule(const Tensor& tensor) {
  // A consumer renames the capsule, and then runs the deleter itself.
  return checked(PyCapsule_New(to_dlpack(tensor), kCapsuleName, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kCapsuleName) == 0) return;
    auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, kCapsuleName));
    managed->deleter(managed);
  }));
}

}  // namespace hivekad::python
