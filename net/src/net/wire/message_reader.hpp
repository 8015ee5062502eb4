#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <hivekad/result.hpp>

namespace hivekad::net {

/// Cuts bytes into messages that have their length in front as a varint.
class MessageReader {
 public:
  /// What becomes of a message over the limit. `cut` gives its first bytes and drops the rest.
  enum class Oversized { fail, cut };

  /// Takes bytes from the front of `input` until a message is whole, or returns nothing when
  /// `input` runs out. The message lasts until the next call, and is not copied if it came whole.
  /// Memory follows the bytes that arrive, never the length that is claimed.
  Result<std::optional<std::string_view>> next(std::string_view& input, std::size_t max_bytes,
                                               Oversized oversized = Oversized::fail);

  /// The real size of the last message, if it was cut.
  std::optional<std::size_t> cut_from() const { return cut_from_; }

  /// Bytes held of a message that is not whole yet, including its length.
  std::size_t buffered() const { return delivered_ ? 0 : partial_.size(); }

 private:
  std::string partial_;
  bool delivered_ = false;
  std::optional<std::size_t> cut_from_;
  std::size_t to_drop_ = 0;
};

}  // namespace hivekad::net
