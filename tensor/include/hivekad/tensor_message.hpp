#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>
#include <hivekad/tensor.hpp>

// hivemind's protobuf message for a tensor, `runtime_pb2.Tensor`.

namespace hivekad {

/// The numbers are hivemind's.
enum class Compression {
  none = 0,
  meanstd_16bit = 1,   ///< float16, after each row of the last axis is centred and scaled.
  float16 = 2,         ///< Clamped to the finite range.
  quantile_8bit = 3,   ///< 256 buckets that hold about equally many elements.
  uniform_8bit = 4,    ///< 256 buckets of equal width, over six deviations.
  blockwise_8bit = 5,  ///< 256 fixed codes, and a scale for each 4096 elements.
};

struct EncodeOptions {
  /// Any compression other than `none` needs floats. Those of 16 bits do not take bfloat16.
  Compression compression = Compression::none;
  /// Sends bfloat16 as float32, as stock hivemind peers do by default. They read either form.
  bool widen_bfloat16 = true;
  /// How much data split_tensor() puts in each message.
  std::size_t chunk_bytes = std::size_t{1} << 16;
};

Result<std::string> encode_tensor(const Tensor& tensor, const EncodeOptions& options = {});
/// The same into memory of your own, which has exactly encoded_size() bytes.
Result<> encode_tensor_into(std::span<char> message, const Tensor& tensor,
                            const EncodeOptions& options = {});
Result<std::size_t> encoded_size(const Tensor& tensor, const EncodeOptions& options = {});

/// The result owns its elements. A bad message fails with `malformed` before any memory is
/// allocated for the elements.
Result<Tensor> decode_tensor(std::string_view message);

/// Calls `send` with each message that hivemind's split_for_streaming would make, and stops at the
/// first error that it returns.
Result<> split_tensor(const Tensor& tensor,
                      const std::function<Result<>(std::string_view message)>& send,
                      const EncodeOptions& options = {});

/// Reassembles any number of split tensors, one after another. Its memory grows with the data that
/// has arrived, and not with the size that a message claims.
class TensorCombiner {
 public:
  /// A tensor whose elements would take more than `max_bytes` is `refused` at its first message.
  explicit TensorCombiner(std::uint64_t max_bytes = std::uint64_t{4} << 30)
      : max_bytes_(max_bytes) {}

  /// Returns a tensor once its last message has been added. After an error, the next message must
  /// be the first of a tensor.
  Result<std::optional<Tensor>> add(std::string_view message);

  /// Call when the stream has ended. Fails if that was in the middle of a tensor.
  Result<> finish() const;

 private:
  Result<> begin(std::string_view message);
  Result<> append(std::string_view message);
  Result<> take(std::string_view data);

  std::uint64_t max_bytes_;
  /// The first message, without its data.
  std::string header_;
  std::string data_;
  std::uint64_t max_data_bytes_ = 0;
  std::uint64_t chunks_left_ = 0;
};

}  // namespace hivekad
