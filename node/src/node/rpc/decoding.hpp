#pragma once

#include <cstdint>
#include <string_view>

#include <hivekad/value.hpp>

#include "core/errors.hpp"
#include "core/value/depth.hpp"

namespace hivekad::node {

/// The memory that a peer's value will take beside its text and bytes, if that is within the bound.
inline Result<std::uint64_t> decoded_size(std::string_view msgpack, std::uint64_t bound) {
  const std::uint64_t bytes = bytes_of_items(msgpack, bound);
  // Headers that promise more items than there are bytes are malformed, which decoding will say.
  if (bytes / sizeof(Value) > msgpack.size()) return 0;
  if (bytes <= bound) return bytes;
  return fail(ErrorCode::refused,
              "the value's items would take {} bytes or more in memory, which is over "
              "max_message_bytes and max_buffered_bytes, {}",
              bytes, bound);
}

}  // namespace hivekad::node
