// The Tensor class, hivemind's message for it, and schema hashes.

#include "tensors.hpp"

#include <array>

#include <hivekad/tensor_message.hpp>

#include "interpreter.hpp"
#include "values.hpp"

namespace hivekad::python {
namespace {

constexpr const char* kTensorDoc =
    "Tensor(data)\n\n"
    "Contiguous elements in host memory, shared with `data`: anything that has a buffer or "
    "DLPack.\n"
    "Elements that are strided or on a GPU are copied. numpy.asarray() and torch.from_dlpack() "
    "share them in turn.";

Tensor::Shape to_shape(Arg given) {
  Tensor::Shape shape;
  for (const Arg length : given) shape.push_back(to_integer(length, "an axis's length"));
  return shape;
}

DType to_dtype(Arg dtype) {
  return parse_dtype(to_text(nb::str(dtype), "dtype")).value();
}

nb::object shape_of(const Tensor::Shape& shape) {
  return to_python(Tuple(shape.begin(), shape.end()));
}

Array view(Array& self, Arg shape, Arg dtype) {
  Tensor viewed = Tensor::borrow(to_shape(shape), to_dtype(dtype), self.tensor.mutable_bytes(),
                                 std::make_shared<Tensor>(self.tensor))
                      .value();
  viewed.set_device_index(self.tensor.device_index());
  return {std::move(viewed), self.is_read_only};
}

nb::object device_index_of(const Array& self) {
  const auto index = self.tensor.device_index();
  return index ? to_python(*index) : nb::none();
}

nb::object dlpack(const Array& self, Arg /*stream*/, Arg /*max_version*/, Arg device, Arg copy) {
  if (!device.is_none() && to_integer(device[0], "dl_device") != 1) {
    throw nb::buffer_error("a hivekad.Tensor is in host memory");
  }
  // This release of DLPack cannot say that elements are read-only.
  if (!to_flag(copy) && !self.is_read_only) return export_capsule(self.tensor);
  if (!copy.is_none() && !to_flag(copy)) throw nb::buffer_error("the tensor is read-only");
  return export_capsule(self.tensor.clone().value());
}

void bind_tensor(nb::module_& module) {
  using namespace nb::literals;
  static std::array<PyType_Slot, 3> slots = {
      {{Py_bf_getbuffer, reinterpret_cast<void*>(export_buffer)},
       {Py_bf_releasebuffer, reinterpret_cast<void*>(release_buffer)},
       {0, nullptr}}};
  nb::class_<Array>(module, "Tensor", kTensorDoc, nb::type_slots(slots.data()))
      .def(
          "__init__", [](Array* self, Arg data) { new (self) Array(to_tensor(data)); },
          "data"_a.none())
      .def_prop_ro(
          "shape", [](const Array& self) { return shape_of(self.tensor.shape()); },
          "Empty for a scalar.")
      .def_prop_ro(
          "dtype", [](const Array& self) { return text_of(to_string(self.tensor.dtype())); },
          "Torch's name for it, such as 'bfloat16'.")
      .def_prop_ro(
          "nbytes", [](const Array& self) { return self.tensor.bytes().size(); },
          "The size of all elements.")
      .def_prop_rw(
          "requires_grad", [](const Array& self) { return self.tensor.requires_grad(); },
          [](Array& self, bool flag) { self.tensor.set_requires_grad(flag); },
          "Only a flag, which travels in messages and counts in a schema hash.")
      .def_prop_ro("device_index", device_index_of,
                   "The index of the GPU that the elements were copied from, or None.")
      .def("view", view, "shape"_a, "dtype"_a, "The same bytes, with another shape and dtype.")
      .def("__dlpack__", dlpack, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", [](const Array&) { return nb::make_tuple(1, 0); })
      .def("__repr__", [](const Array& self) {
        return nb::str("<hivekad.Tensor {} {}>")
            .format(text_of(to_string(self.tensor.dtype())), shape_of(self.tensor.shape()));
      });
}

EncodeOptions to_encode_options(Arg compression, Arg widen) {
  return {static_cast<Compression>(to_count(compression, "compression")), to_flag(widen)};
}

nb::object encode(Arg data, Arg compression, Arg widen) {
  const Tensor tensor = to_tensor(data).tensor;
  const EncodeOptions options = to_encode_options(compression, widen);
  const std::size_t size = encoded_size(tensor, options).value();
  nb::object message = checked(PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size)));
  const std::span<char> bytes(PyBytes_AsString(message.ptr()), size);
  without_gil([&] { return encode_tensor_into(bytes, tensor, options); }).value();
  return message;
}

nb::object split(Arg data, Arg compression, Arg widen, Arg chunk_bytes) {
  const Tensor tensor = to_tensor(data).tensor;
  EncodeOptions options = to_encode_options(compression, widen);
  options.chunk_bytes = to_count(chunk_bytes, "chunk_bytes");
  nb::list messages;
  const auto add_message = [&](std::string_view message) {
    messages.append(bytes_of(message));
    return Result<>();
  };
  split_tensor(tensor, add_message, options).value();
  return messages;
}

void bind_messages(nb::module_& module) {
  add(module, "encode_tensor", encode);
  add(module, "split_tensor", split);
  add(module, "decode_tensor", [](Arg data) {
    const Tensor message = to_tensor(data).tensor;
    return tensor_of(without_gil([&] { return decode_tensor(message.bytes()).value(); }));
  });
  add(module, "make_combiner",
      [](Arg max_bytes) { return TensorCombiner(to_count(max_bytes, "max_bytes")); });
  nb::class_<TensorCombiner> combiner(module, "TensorCombiner");
  add(combiner, "add", [](TensorCombiner& self, Arg message) {
    auto tensor = self.add(to_tensor(message).tensor.bytes()).value();
    return tensor ? tensor_of(std::move(*tensor)) : nb::none();
  });
  add(combiner, "finish", [](const TensorCombiner& self) { self.finish().value(); });
}

/// The descriptions, and the notices about a folder.
nb::object read_descriptions(Arg path, Arg device, Arg requires_grad, Arg variant) {
  const SchemaOptions options = to_schema_options(device, requires_grad, variant);
  std::vector<std::string> notices;
  const auto descriptions = without_gil([&, where = to_path(path, "path")] {
    return read_schema(where, options, [&](std::string_view it) { notices.emplace_back(it); })
        .value();
  });
  const auto describe = [](const TensorDescription& it) {
    return named("TensorDescription", shape_of(it.shape), text_of(to_string(it.dtype)),
                 text_of(it.device), it.requires_grad, it.pin_memory, text_of(it.name));
  };
  return nb::make_tuple(list_of(descriptions, describe), list_of(notices, text_of));
}

}  // namespace

std::vector<TensorDescription> to_descriptions(Arg descriptions) {
  std::vector<TensorDescription> all;
  for (const Arg it : descriptions) {
    all.push_back({to_shape(it[0]), to_dtype(it[1]), to_text(it[2], "device"), to_flag(it[3]),
                   to_flag(it[4]), to_text(it[5], "a tensor's name")});
  }
  return all;
}

SchemaOptions to_schema_options(Arg device, Arg requires_grad, Arg variant) {
  SchemaOptions options;
  if (!device.is_none()) options.device = to_text(nb::str(device), "device");
  if (!requires_grad.is_none()) options.requires_grad = to_flag(requires_grad);
  if (!variant.is_none()) options.variant = to_text(variant, "variant");
  return options;
}

void bind_tensors(nb::module_& module) {
  bind_tensor(module);
  bind_messages(module);
  add(module, "can_require_grad", [](Arg dtype) { return can_require_grad(to_dtype(dtype)); });
  add(module, "read_schema", read_descriptions);
  add(module, "schema_hash",
      [](Arg descriptions) { return to_python(schema_hash(to_descriptions(descriptions))); });
}

}  // namespace hivekad::python
