#include "net/wire/message_reader.hpp"

#include <algorithm>
#include <utility>

#include <hivekad/errors.hpp>

#include "core/varint.hpp"
#include "net/byte_queue.hpp"

namespace hivekad::net {
namespace {

constexpr std::size_t kHeadBytes = 32;
/// A large message is copied few times as it arrives, yet a length alone reserves nothing.
constexpr std::size_t kGrowth = 16;

}  // namespace

Result<std::optional<std::string_view>> MessageReader::next(std::string_view& input,
                                                            std::size_t max_bytes,
                                                            Oversized oversized) {
  if (std::exchange(delivered_, false)) release(partial_);
  cut_from_.reset();
  const std::size_t dropped = std::min(to_drop_, input.size());
  input.remove_prefix(dropped);
  to_drop_ -= dropped;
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
    const bool is_over = size && *size > max_bytes;
    if (is_over && oversized == Oversized::fail) {
      return fail(ErrorCode::malformed, "a message of {} bytes is over the limit of {}", *size,
                  max_bytes);
    }
    const std::size_t wanted =
        is_over ? std::min<std::size_t>(*size, kHeadBytes) : size.value_or(0);
    if (size && wanted == body.size()) {
      if (is_over) cut_from_ = size;
      to_drop_ = *size - wanted;
      delivered_ = true;
      return body;
    }
    if (input.empty()) return std::nullopt;
    const std::string_view piece = input.substr(0, size ? wanted - body.size() : 1);
    if (const std::size_t needed = partial_.size() + piece.size(); needed > partial_.capacity()) {
      const std::size_t whole = needed + (size ? wanted - body.size() - piece.size() : 0);
      partial_.reserve(std::min(whole, kGrowth * needed));
    }
    partial_ += piece;
    input.remove_prefix(piece.size());
  }
}

}  // namespace hivekad::net
