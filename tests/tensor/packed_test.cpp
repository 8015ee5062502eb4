// Floats of 4 and 6 bits.

#include <dlpack/dlpack.h>

#include <hivekad/dlpack.hpp>
#include <hivekad/tensor_message.hpp>

#include "files.hpp"
#include "tensor/dtype.hpp"
#include "tensor/model_files.hpp"

namespace hivekad::test {
namespace {

class Packed : public Files {
 protected:
  fs::path file_of(std::string_view dtype, std::string_view shape, std::int64_t bytes) {
    const auto header = fmt::format(R"({{"w":{{"dtype":"{}","shape":{},"data_offsets":[0,{}]}}}})",
                                    dtype, shape, bytes);
    return write("m", with_length(header, 8), bytes);
  }
};

TEST_F(Packed, F4HasTheHashOfTheTensorThatTorchLoads) {
  // From hivemind 1.1.12's compute_schema_hash, for a float4_e2m1fn_x2 tensor of 3 by 4.
  EXPECT_EQ(hash_of(file_of("F4", "[3,8]", 12)), "bc017926b3342087aab60c6061f572605b678afa");
}

TEST_F(Packed, WhatTorchCannotLoadKeepsTheShapeInTheFile) {
  const auto one = [](DType dtype, const Tensor::Shape& shape) {
    return Schema{{.shape = shape, .dtype = dtype, .name = "w"}};
  };
  EXPECT_EQ(read_schema(file_of("F4", "[2,3]", 3)).value(), one(DType::float4_e2m1fn, {2, 3}));
  EXPECT_EQ(read_schema(file_of("F6_E2M3", "[3,4]", 9)).value(), one(DType::float6_e2m3fn, {3, 4}));
  EXPECT_EQ(read_schema(file_of("F6_E3M2", "[4,1]", 3)).value(), one(DType::float6_e3m2fn, {4, 1}));
}

TEST_F(Packed, SizesAreChecked) {
  EXPECT_TRUE(refused(file_of("F4", "[3,8]", 24), "needs 12 bytes"));
  EXPECT_TRUE(refused(file_of("F6_E2M3", "[8]", 8), "needs 6 bytes"));
  EXPECT_TRUE(refused(file_of("F4", "[3]", 2), "3 elements of 4 bits do not fill whole bytes"));
  EXPECT_TRUE(refused(file_of("F4", "[]", 1), "do not fill whole bytes"));
  EXPECT_TRUE(refused(file_of("F6_E3M2", "[2,3]", 5), "6 elements of 6 bits"));
  constexpr std::int64_t kHuge = std::int64_t{1} << 62;
  EXPECT_EQ(tensor::byte_size({.shape = {kHuge}, .dtype = DType::float6_e2m3fn}).value(),
            kHuge / 4 * 3);
}

TEST_F(Packed, AFileThatWeLayOutReadsBackTheSame) {
  const Schema tensors{{.shape = {3, 1}, .dtype = DType::float4_e2m1fn_x2, .name = "a"},
                       {.shape = {2, 5}, .dtype = DType::float4_e2m1fn, .name = "b"},
                       {.shape = {12}, .dtype = DType::float6_e2m3fn, .name = "c"},
                       {.shape = {4}, .dtype = DType::float6_e3m2fn, .name = "d"},
                       {.shape = {2}, .dtype = DType::float32, .name = "e"}};
  const std::vector<std::uint64_t> sizes{3, 5, 9, 3, 8};
  const auto layout = tensor::lay_out_safetensors(tensors).value();
  EXPECT_EQ(layout.file_bytes, layout.header.size() + 28);
  const auto stored = tensor::locate_tensors(write("m", layout.header, 28)).value();
  ASSERT_EQ(stored.size(), tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    EXPECT_EQ(stored[i].description, tensors[i]);
    EXPECT_EQ(stored[i].offset, layout.offsets[i]);
    EXPECT_EQ(stored[i].bytes, sizes[i]);
    EXPECT_EQ(parse_dtype(to_string(tensors[i].dtype)).value(), tensors[i].dtype);
  }
  EXPECT_TRUE(fails(tensor::lay_out_safetensors({{.dtype = DType::float4_e2m1fn_x2}}), kInvalid,
                    "no shape for float4_e2m1fn_x2 []"));
}

TEST_F(Packed, PairsOfFourBitsAreATensor) {
  const Tensor pairs = Tensor::copy_of({2, 2}, DType::float4_e2m1fn_x2, "abcd").value();
  EXPECT_EQ(pairs.size(), 4U);
  DLManagedTensor* managed = to_dlpack(pairs);
  // As torch exports them.
  const auto [code, bits, lanes] = managed->dl_tensor.dtype;
  EXPECT_EQ((std::vector<int>{code, bits, lanes}), (std::vector<int>{17, 4, 2}));
  managed->deleter(managed);
  EXPECT_TRUE(
      fails(encode_tensor(pairs, {Compression::float16}), kInvalid, "cannot be compressed"));
}

TEST_F(Packed, SmallerElementsAreNoTensor) {
  std::string bytes = "abc";
  for (const DType dtype : {DType::float4_e2m1fn, DType::float6_e2m3fn, DType::float6_e3m2fn}) {
    EXPECT_TRUE(fails(Tensor::zeros({4}, dtype), kInvalid, "smaller than a byte"));
    EXPECT_TRUE(fails(Tensor::borrow({4}, dtype, bytes), kInvalid, "smaller than a byte"));
  }
  // The fields of a message: data, shape and dtype.
  const std::string message = "\x0a\x03" + bytes + "\x10\x04\x22\x0d" + "float6_e2m3fn";
  EXPECT_TRUE(fails(decode_tensor(message), ErrorCode::malformed, "smaller than a byte"));
}

}  // namespace
}  // namespace hivekad::test
