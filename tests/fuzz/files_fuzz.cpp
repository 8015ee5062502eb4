// Tensor and schema files, tensor messages, and the rows of the store.

#include <algorithm>

#include <hivekad/schema.hpp>
#include <hivekad/tensor_message.hpp>

#include "fuzz/harness.hpp"
#include "storage/format.hpp"

namespace hivekad::fuzz {
namespace {

/// The header, after its length in that many little-endian bytes.
std::string with_length(std::string_view header, std::size_t width) {
  std::string out(width, '\0');
  out[0] = static_cast<char>(header.size());
  out[1] = static_cast<char>(header.size() >> 8);
  return out.append(header);
}

std::string safetensors() {
  return with_length(R"({"__metadata__":{"format":"pt"},)"
                     R"("a":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]},)"
                     R"("b":{"dtype":"BF16","shape":[],"data_offsets":[8,10]}})",
                     8) +
         std::string(10, '\0');
}

void check_schema(const std::filesystem::path& path) {
  const auto schema = read_schema(path);
  if (!accepted(schema)) {
    return require(schema.error().code == ErrorCode::invalid_argument, "a bad file is bad input");
  }
  require(schema_hash(*schema).size() == 20, "a schema has a hash");
  for (const TensorDescription& tensor : *schema) {
    require(std::ranges::all_of(tensor.shape, [](auto size) { return size >= 0; }),
            "no size is negative");
    require(*parse_dtype(to_string(tensor.dtype)) == tensor.dtype, "a dtype has a name");
  }
}

void read_tensor_file(std::string_view input) {
  static const auto shard = scratch_file("shard", safetensors());
  check_schema(scratch_file("input", input));
}

// With the right length in front, which a mutation would seldom get right.

void read_safetensors_header(std::string_view input) {
  read_tensor_file(with_length(input, 8) + std::string(10, '\0'));
}

void read_npy_header(std::string_view input) {
  read_tensor_file(std::string("\x93NUMPY\x01\0", 8) + with_length(input, 2) +
                   std::string(8, '\0'));
}

void read_tensor_message(std::string_view input) {
  const auto tensor = decode_tensor(input);
  if (!accepted(tensor)) return;
  const auto again = decode_tensor(*encode_tensor(*tensor, {.widen_bfloat16 = false}));
  require(
      again && again->description() == tensor->description() && again->bytes() == tensor->bytes(),
      "a tensor comes back from its message");
}

void read_split_tensors(std::string_view input) {
  constexpr std::size_t kMaxBytes = 1 << 16;
  TensorCombiner combiner(kMaxBytes);
  for (const Step& step : steps_of(input)) {
    const auto tensor = combiner.add(step.bytes);
    if (!accepted(tensor) || !*tensor) continue;
    require((*tensor)->bytes().size() <= kMaxBytes, "a tensor is within its bound");
  }
  accepted(combiner.finish());
}

void read_row(std::string_view input) {
  try {
    const storage::RecordView row = storage::decode_record(input);
    const std::string again = storage::encode_record(row.to_record({}), row.writer);
    const storage::RecordView second = storage::decode_record(again);
    require(second.writer == row.writer && second.subkey == row.subkey && second.value == row.value,
            "a record comes back from its row");
    storage::decode_number(input, 1);
    storage::key_of_record_row(storage::record_row_of_expiry_row(input));
    storage::slot_of_record_row(input);
  } catch (const Exception& damage) {
    require(damage.code() != ErrorCode::invalid_argument,
            "a damaged row is not the caller's fault");
  }
}

}  // namespace

std::vector<Parser> parsers() {
  const std::string model = safetensors();
  const std::string npy = "{'descr': '<f4', 'fortran_order': False, 'shape': (1, 2), }\n";
  const Tensor tensor = *Tensor::of<float>({2, 3}, {1, 2, 3, 4, 5, 6});
  Parser whole{read_tensor_message};
  Parser split{read_split_tensors};
  for (const auto compression :
       {Compression::none, Compression::meanstd_16bit, Compression::float16}) {
    whole.seeds.push_back(*encode_tensor(tensor, {compression}));
    const auto add = [&steps = split.seeds.emplace_back()](std::string_view message) {
      steps += step(0, message);
      return Result<>();
    };
    split_tensor(tensor, add, {.compression = compression, .chunk_bytes = 8}).value();
  }
  return {
      whole,
      split,
      {read_tensor_file,
       {model, std::string("\x93NUMPY\x02\0", 8) + with_length(npy, 4) + std::string(8, '\0'),
        R"({"metadata": {}, "weight_map": {"a": "shard", "b": "shard"}})",
        R"([{"name": "w", "shape": [2, 3], "dtype": "torch.half", "device": "cuda:1",)"
        R"( "requires_grad": true, "pin_memory": false}])"}},
      {read_safetensors_header, {model.substr(8, model.size() - 18)}},
      {read_npy_header, {npy}},
      {read_row, {storage::encode_record({.value = std::string(40, 'v'), .expiration = 1}, "me")}}};
}

}  // namespace hivekad::fuzz
