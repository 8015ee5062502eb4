#include "net/wire/message_reader.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"
#include "core/varint.hpp"
#include "net/byte_queue.hpp"

namespace hivekad::net {

Result<std::optional<std::string_view>> MessageReader::next(std::string_view& input,
                                                            std::size_t max_bytes) {
  if (std::exchange(delivered_, false)) release(partial_);
  if (partial_.empty()) {
    std::string_view rest = input;
    if (const auto message = take_prefixed(rest); message && message->size() <= max_bytes) {
      input = rest;
      return message;
    }
  }
  while (true) {
    std::string_view body = partial_;
    const auto size = take_varint(body);
    if (!size && partial_.size() >= kLongestVarint) {
      return fail(ErrorCode::malformed, "a message's length is not a varint");
    }
    if (size && *size > max_bytes) {
      return fail(ErrorCode::malformed, "a message of {} bytes is over the limit of {}", *size,
                  max_bytes);
    }
    if (size && *size == body.size()) {
      delivered_ = true;
      return body;
    }
    if (input.empty()) return std::nullopt;
    const std::string_view piece = input.substr(0, size ? *size - body.size() : 1);
    partial_ += piece;
    input.remove_prefix(piece.size());
  }
}

}  // namespace hivekad::net
