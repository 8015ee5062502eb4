#include "coordination/events/payload.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

#include <hivekad/endpoint.hpp>
#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

namespace hivekad::coordination {
namespace {

std::uint64_t most_item_bytes() {
  return EndpointOptions().max_message_bytes;
}

/// Whether the value is sure to be read back, which is much quicker to see than to try. It says no
/// when in doubt. `items_left` counts down.
bool is_plainly_readable(const Value& value, std::size_t depth, std::uint64_t& items_left) {
  if (items_left == 0 || depth == Value::kMaxDepth) return false;
  --items_left;
  const auto is_readable = [&](const Value& item) {
    return is_plainly_readable(item, depth + 1, items_left);
  };
  if (const auto* text = value.get_if<std::string>()) return is_utf8(*text);
  if (const auto* list = value.get_if<List>()) return std::ranges::all_of(*list, is_readable);
  if (const auto* tuple = value.get_if<Tuple>()) return std::ranges::all_of(*tuple, is_readable);
  if (const auto* map = value.get_if<Map>()) {
    return std::ranges::all_of(*map, [&](const auto& entry) {
      return is_readable(entry.first) && is_readable(entry.second);
    });
  }
  return value.get_if<Extension>() == nullptr;
}

}  // namespace

Result<std::string> pack_payload(const Value& payload, std::size_t max_bytes) {
  std::string msgpack = payload.to_msgpack();
  if (msgpack.size() > max_bytes) {
    return fail(ErrorCode::refused, "an event of {} bytes is over max_buffer_bytes, {}",
                msgpack.size(), max_bytes);
  }
  std::uint64_t items_left = most_item_bytes() / sizeof(Value);
  if (is_plainly_readable(payload, 0, items_left)) return msgpack;
  const auto readable = unpack_payload(msgpack);
  if (readable) return msgpack;
  return fail(ErrorCode::invalid_argument, "the payload could not be read back: {}",
              readable.error().message);
}

Result<Value> unpack_payload(std::string_view msgpack) {
  return Value::from_msgpack(msgpack, most_item_bytes());
}

}  // namespace hivekad::coordination
