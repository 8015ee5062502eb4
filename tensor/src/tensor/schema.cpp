#include <hivekad/schema.hpp>
#include <hivekad/value.hpp>

#include "core/crypto.hpp"
#include "tensor/dtype.hpp"

namespace hivekad {
namespace {

/// hivemind's TensorDescriptor, with each field as Python's str() gives it.
Map descriptor_of(const TensorDescription& description) {
  const List shape(description.shape.begin(), description.shape.end());
  const auto device = tensor::parse_device(description.device);
  return {{"size", "torch.Size(" + Value(shape).to_literal() + ")"},
          {"dtype", "torch." + std::string(to_string(description.dtype))},
          {"layout", "torch.strided"},
          {"device", device ? *device : description.device},
          {"requires_grad", Value(description.requires_grad).to_literal()},
          {"pin_memory", Value(description.pin_memory).to_literal()},
          // hivemind hashes the default, whichever compression is in use.
          {"compression", "0"}};
}

}  // namespace

Bytes schema_hash(const std::vector<TensorDescription>& tensors) {
  List descriptors;
  descriptors.reserve(tensors.size());
  for (const auto& description : tensors) descriptors.emplace_back(descriptor_of(description));
  return Bytes(std::string(as_chars(sha1(Value(std::move(descriptors)).to_msgpack()))));
}

}  // namespace hivekad
