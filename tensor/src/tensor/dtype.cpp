#include "tensor/dtype.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

namespace hivekad {
namespace {

struct Spelling {
  DType dtype;
  std::uint8_t bits;
  std::string_view torch;
  std::string_view safetensors;
  std::string_view numpy;
  std::string_view alias;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {DType::boolean, 8, "bool", "BOOL", "b1"},
    {DType::uint8, 8, "uint8", "U8", "u1"},
    {DType::uint16, 16, "uint16", "U16", "u2"},
    {DType::uint32, 32, "uint32", "U32", "u4"},
    {DType::uint64, 64, "uint64", "U64", "u8"},
    {DType::int8, 8, "int8", "I8", "i1"},
    {DType::int16, 16, "int16", "I16", "i2", "short"},
    {DType::int32, 32, "int32", "I32", "i4", "int"},
    {DType::int64, 64, "int64", "I64", "i8", "long"},
    {DType::float8_e4m3fn, 8, "float8_e4m3fn", "F8_E4M3"},
    {DType::float8_e4m3fnuz, 8, "float8_e4m3fnuz", "F8_E4M3FNUZ"},
    {DType::float8_e5m2, 8, "float8_e5m2", "F8_E5M2"},
    {DType::float8_e5m2fnuz, 8, "float8_e5m2fnuz", "F8_E5M2FNUZ"},
    {DType::float8_e8m0fnu, 8, "float8_e8m0fnu", "F8_E8M0"},
    {DType::float16, 16, "float16", "F16", "f2", "half"},
    {DType::bfloat16, 16, "bfloat16", "BF16"},
    {DType::float32, 32, "float32", "F32", "f4", "float"},
    {DType::float64, 64, "float64", "F64", "f8", "double"},
    {DType::complex32, 32, "complex32", "", "", "chalf"},
    {DType::complex64, 64, "complex64", "C64", "c8", "cfloat"},
    {DType::complex128, 128, "complex128", "", "c16", "cdouble"},
    {DType::float4_e2m1fn_x2, 8, "float4_e2m1fn_x2", "F4"},
    {DType::float4_e2m1fn, 4, "float4_e2m1fn", "F4"},
    {DType::float6_e2m3fn, 6, "float6_e2m3fn", "F6_E2M3"},
    {DType::float6_e3m2fn, 6, "float6_e3m2fn", "F6_E3M2"},
});

/// torch's own kinds of device that hold tensors, and those of its common plug-ins.
constexpr auto kDeviceKinds =
    std::to_array<std::string_view>({"cpu", "meta", "cuda", "mps", "xpu", "xla", "hpu", "ipu",
                                     "mtia", "maia", "lazy", "vulkan", "npu", "mlu", "musa"});

const Spelling& spelling_of(DType dtype) {
  return kSpellings.at(static_cast<std::size_t>(dtype));
}

std::optional<DType> find(std::string_view Spelling::* column, std::string_view name) {
  const auto* row = std::ranges::find(kSpellings, name, column);
  if (name.empty() || row == kSpellings.end()) return std::nullopt;
  return row->dtype;
}

}  // namespace

std::string_view to_string(DType dtype) {
  return spelling_of(dtype).torch;
}

Result<DType> parse_dtype(std::string_view text) {
  std::string_view name = trim(text);
  if (name.starts_with("torch.")) name.remove_prefix(6);
  for (const auto column : {&Spelling::torch, &Spelling::alias}) {
    if (const auto dtype = find(column, name)) return *dtype;
  }
  return fail(ErrorCode::invalid_argument,
              "unknown dtype '{}'; use torch's name, such as float32, bfloat16 or int64",
              printable(text, 40));
}

std::size_t element_size(DType dtype) {
  return (spelling_of(dtype).bits + 7U) / 8;
}

bool is_aligned(const void* elements, DType dtype) {
  const std::size_t parts = to_string(dtype).starts_with("complex") ? 2 : 1;
  return reinterpret_cast<std::uintptr_t>(elements) % (element_size(dtype) / parts) == 0;
}

bool can_require_grad(DType dtype) {
  const auto name = to_string(dtype);
  return name.find("float") != name.npos || name.starts_with("complex");
}

namespace tensor {

bool is_sub_byte(DType dtype) {
  return spelling_of(dtype).bits < 8;
}

std::optional<DType> dtype_from_safetensors(std::string_view name) {
  return find(&Spelling::safetensors, name);
}

std::optional<DType> dtype_from_numpy(std::string_view code) {
  return find(&Spelling::numpy, code);
}

std::string_view safetensors_name(DType dtype) {
  return spelling_of(dtype).safetensors;
}

std::string type_text(const TensorDescription& tensor) {
  const List shape(tensor.shape.begin(), tensor.shape.end());
  return fmt::format("{} {}", to_string(tensor.dtype), printable(Value(shape).to_literal(), 200));
}

Result<std::uint64_t> byte_size(const TensorDescription& tensor) {
  auto bytes = static_cast<std::int64_t>(element_size(tensor.dtype));
  for (const std::int64_t length : tensor.shape) {
    if (length < 0)
      return fail(ErrorCode::invalid_argument, "the shape has a length of {}", length);
    if (__builtin_mul_overflow(bytes, length, &bytes)) {
      return fail(ErrorCode::invalid_argument, "the shape is too large for any tensor");
    }
  }
  const auto size = static_cast<std::uint64_t>(bytes);
  if (!is_sub_byte(tensor.dtype)) return size;

  // So far each element has counted as a byte. Dividing first keeps the product from overflowing.
  const std::uint64_t bits = spelling_of(tensor.dtype).bits;
  const std::uint64_t last_bits = size % 8 * bits;
  if (last_bits % 8 != 0) {
    return fail(ErrorCode::invalid_argument, "{} elements of {} bits do not fill whole bytes", size,
                bits);
  }
  return size / 8 * bits + last_bits / 8;
}

Result<std::string> parse_device(std::string_view text) {
  const std::string_view name = trim(text);
  const std::string_view kind = name.substr(0, name.find(':'));
  const std::string_view digits = kind == name ? "0" : name.substr(kind.size() + 1);
  unsigned index = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), index);
  if (std::ranges::count(kDeviceKinds, kind) == 0 || error != std::errc() ||
      end != digits.data() + digits.size()) {
    return fail(ErrorCode::invalid_argument,
                "unknown device '{}'; use torch's name, such as cpu, cuda:0 or mps:0",
                printable(text, 40));
  }
  if (kind == "cpu" || kind == "meta") return std::string(kind);
  return fmt::format("{}:{}", kind, index);
}

}  // namespace tensor
}  // namespace hivekad
