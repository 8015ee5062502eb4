#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <hivekad/tensor_message.hpp>

// hivemind's `AveragingData`, which carries one part of a tensor, or the reply to it.

namespace hivekad::averaging {

/// The values of hivemind's `MessageCode` that come with a part. Any other is a refusal.
enum class Code : std::int32_t { next_part = 0, first_part = 4, reply = 5 };

struct PartMessage {
  Code code = Code::next_part;
  /// Only in a first part.
  std::string_view group_id;
  double weight = 0;
  /// It has one axis, and a floating type.
  TensorDescription description;
  Compression compression = Compression::none;
  std::string_view data;
};

/// No message for a part of `size` elements is longer, whatever its type and compression.
std::size_t max_message_bytes(std::size_t size);

/// All of the message but its data, which is to follow at once.
std::string write_head(const PartMessage& message);

/// Checks all of the message, which must be for `size` elements. The result refers to `bytes`.
Result<PartMessage> parse_part(std::string_view bytes, std::size_t size);

}  // namespace hivekad::averaging
