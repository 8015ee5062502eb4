#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/bytes.hpp>
#include <hivekad/result.hpp>

namespace hivekad {

/// The type of a tensor's elements, under torch's name for it.
enum class DType {
  boolean,  ///< Its name as text is "bool".
  uint8,
  uint16,
  uint32,
  uint64,
  int8,
  int16,
  int32,
  int64,
  float8_e4m3fn,
  float8_e4m3fnuz,
  float8_e5m2,
  float8_e5m2fnuz,
  float8_e8m0fnu,
  float16,
  bfloat16,
  float32,
  float64,
  complex32,
  complex64,
  complex128,
  /// One element is a byte that holds two 4-bit floats. safetensors' F4 is read as this dtype, with
  /// half as many elements in the last axis, which is how torch loads it.
  float4_e2m1fn_x2,
  // torch lacks the next three, whose elements are smaller than a byte. They can be in a schema and
  // in a model's files, but not in a Tensor.
  float4_e2m1fn,  ///< safetensors' F4, if the last axis has an odd length.
  float6_e2m3fn,
  float6_e3m2fn,
};

/// Returns the name, such as "float32".
std::string_view to_string(DType dtype);
/// Accepts "float32", "torch.float32", and torch's aliases such as "half" and "long".
Result<DType> parse_dtype(std::string_view text);

/// In bytes, rounded up to 1 for elements of 4 or 6 bits.
std::size_t element_size(DType dtype);
/// Whether elements of that dtype may start at that address.
bool is_aligned(const void* elements, DType dtype);
/// True for floating-point and complex dtypes.
bool can_require_grad(DType dtype);

/// Everything about a tensor except its elements.
struct TensorDescription {
  std::vector<std::int64_t> shape;
  DType dtype = DType::float32;
  /// The device, as torch names it. "cuda" stands for "cuda:0".
  std::string device = "cpu";
  bool requires_grad = false;
  bool pin_memory = false;
  /// May be empty. The name is the only field that schema_hash() leaves out.
  std::string name;

  friend bool operator==(const TensorDescription&, const TensorDescription&) = default;
};

/// Returns the 20 bytes that hivemind's compute_schema_hash gives for these tensors, in this order.
Bytes schema_hash(const std::vector<TensorDescription>& tensors);

/// Overrides for read_schema(). A field that is set applies in place of the file's value.
struct SchemaOptions {
  std::optional<std::string> device;
  /// Applies to floating-point and complex tensors, since no others can have a gradient.
  std::optional<bool> requires_grad;
  /// Which of a folder's weights to read: "fp16" for model.fp16.safetensors, or "" for the plain
  /// ones. If it is unset, the plain weights are read, or else the only variant.
  std::optional<std::string> variant;
};

/// Describes the tensors in a safetensors file, a sharded model's index, a model's folder, a .npy
/// file or a JSON list. A model's tensors are sorted bytewise by name, and a list keeps its order.
/// Only headers are read. Every failure is an `invalid_argument`.
///
/// A folder with two models is refused. If it holds other weights beside those that
/// from_pretrained() would load, or is a pipeline that lacks a component, the call succeeds and
/// first gives `on_notice` a line that says so. Show that line to the user.
Result<std::vector<TensorDescription>> read_schema(
    const std::filesystem::path& path, const SchemaOptions& options = {},
    const std::function<void(std::string_view)>& on_notice = {});

}  // namespace hivekad
