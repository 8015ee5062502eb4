#include "tensor/safetensors.hpp"

#include <algorithm>
#include <numeric>

#include "tensor/dtype.hpp"
#include "tensor/json.hpp"

namespace hivekad::tensor {
namespace {

/// The file starts with the length of its JSON header.
constexpr std::size_t kLengthBytes = 8;

/// A header counts 4-bit floats one by one, and torch counts pairs of them along the last axis. We
/// follow torch where it can, so that a file has the schema hash of the state dict loaded from it.
void count_as_torch_does(TensorDescription& tensor) {
  if (tensor.dtype != DType::float4_e2m1fn_x2) return;
  if (tensor.shape.empty() || tensor.shape.back() % 2 != 0) {
    tensor.dtype = DType::float4_e2m1fn;
  } else {
    tensor.shape.back() /= 2;
  }
}

/// Undoes count_as_torch_does().
Result<std::vector<std::int64_t>> shape_in_header(const TensorDescription& tensor) {
  std::vector<std::int64_t> shape = tensor.shape;
  if (tensor.dtype != DType::float4_e2m1fn_x2) return shape;
  if (shape.empty() || __builtin_mul_overflow(shape.back(), 2, &shape.back())) {
    return bad_input("tensor '{}': safetensors has no shape for {}", printable(tensor.name, 200),
                     type_text(tensor));
  }
  return shape;
}

Result<StoredTensor> describe_entry(const std::string& name, const Json& entry,
                                    std::uint64_t data_at) {
  const auto* dtype_name = text_in(entry, "dtype");
  auto shape = sizes_in(entry, "shape");
  const auto range = sizes_in(entry, "data_offsets");
  if (!dtype_name) return bad_input("it has no dtype");
  if (!shape) return bad_input("its shape is not a list of whole numbers from 0 up");
  if (!range || range->size() != 2 || range->front() > range->back()) {
    return bad_input("its data_offsets are not a start and an end");
  }
  const auto dtype = dtype_from_safetensors(*dtype_name);
  if (!dtype) return bad_input("unsupported dtype '{}'", printable(*dtype_name, 40));

  StoredTensor stored{{.shape = std::move(*shape), .dtype = *dtype, .name = name},
                      data_at + static_cast<std::uint64_t>(range->front()),
                      static_cast<std::uint64_t>(range->back() - range->front())};
  count_as_torch_does(stored.description);
  const auto bytes = byte_size(stored.description);
  if (!bytes) return bytes.error();
  if (*bytes != stored.bytes) {
    return bad_input("its shape needs {} bytes, and its data_offsets span {}", *bytes,
                     stored.bytes);
  }
  return stored;
}

Result<> check_coverage(const std::vector<StoredTensor>& tensors, std::uint64_t data_at,
                        const InputFile& file) {
  std::vector<const StoredTensor*> by_place;
  by_place.reserve(tensors.size());
  for (const StoredTensor& stored : tensors) by_place.push_back(&stored);
  std::ranges::sort(by_place, {}, [](const auto* it) { return std::pair(it->offset, it->bytes); });

  std::uint64_t end = data_at;
  for (const StoredTensor* stored : by_place) {
    if (stored->offset != end) {
      return bad_input("tensor '{}' starts at byte {}, and what is before it ends at {}",
                       printable(stored->description.name, 200), stored->offset, end);
    }
    end += stored->bytes;
  }
  if (end < file.size()) return bad_input("{} bytes follow the last tensor", file.size() - end);
  return file.require(0, end);
}

}  // namespace

bool looks_like_safetensors(std::string_view head) {
  return head.size() > kLengthBytes && head[kLengthBytes] == '{' &&
         little_endian(head.substr(4, 4)) == 0;
}

Result<std::vector<StoredTensor>> read_safetensors_header(InputFile& file) {
  if (auto there = file.require(kLengthBytes, 2); !there) return there.error();
  if (!looks_like_safetensors(file.head())) {
    return bad_input("it does not start with a safetensors header");
  }
  const auto text =
      file.read_header(kLengthBytes, little_endian(file.head().substr(0, kLengthBytes)));
  if (!text) return text.error();
  const auto header = parse_json(*text);
  if (!header) return header.error().within("the safetensors header");

  const std::uint64_t data_at = kLengthBytes + text->size();
  std::vector<StoredTensor> tensors;
  // The object is a std::map, so its names are in byte order.
  for (const auto& [name, entry] : header->get_ref<const Json::object_t&>()) {
    if (name == "__metadata__") continue;
    auto stored = describe_entry(name, entry, data_at);
    if (!stored) return stored.error().within(fmt::format("tensor '{}'", printable(name, 200)));
    tensors.push_back(std::move(*stored));
  }
  if (auto covered = check_coverage(tensors, data_at, file); !covered) return covered.error();
  return tensors;
}

Result<SafetensorsLayout> lay_out_safetensors(const std::vector<TensorDescription>& tensors) {
  std::vector<std::size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t i) { return element_size(tensors[i].dtype); });

  SafetensorsLayout layout{.offsets = std::vector<std::uint64_t>(tensors.size())};
  // Older releases of transformers refuse a file that does not name its framework.
  std::string text = R"({"__metadata__":{"format":"pt"})";
  std::uint64_t end = 0;
  for (const std::size_t i : order) {
    const TensorDescription& it = tensors[i];
    const auto shape = shape_in_header(it);
    if (!shape) return shape.error();
    layout.offsets[i] = end;
    end += byte_size(it).value();
    text += fmt::format(R"(,{}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})",
                        Json(it.name).dump(), safetensors_name(it.dtype), Json(*shape).dump(),
                        layout.offsets[i], end);
    if (text.size() >= kMaxHeaderBytes) {
      return bad_input("the tensors' names are too long for one safetensors file");
    }
  }
  text += '}';
  while (text.size() % kLengthBytes != 0) text += ' ';

  for (std::size_t i = 0; i < kLengthBytes; ++i) {
    layout.header += static_cast<char>(std::uint64_t{text.size()} >> (8 * i));
  }
  layout.header += text;
  for (std::uint64_t& offset : layout.offsets) offset += layout.header.size();
  layout.file_bytes = layout.header.size() + end;
  return layout;
}

}  // namespace hivekad::tensor
