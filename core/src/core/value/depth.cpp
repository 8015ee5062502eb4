#include "core/value/depth.hpp"

#include <algorithm>
#include <cstdint>

#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>

#include <hivekad/errors.hpp>
#include <hivekad/value.hpp>

#include "core/value/tuple_extension.hpp"

namespace hivekad {
namespace {

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): how msgpack visitors work
class Gauge : public msgpack::null_visitor {
 public:
  explicit Gauge(std::uint64_t most_items = UINT64_MAX) : most_items_(most_items) {}

  bool read(std::string_view bytes) {
    std::size_t end = 0;
    return msgpack::parse(bytes.data(), bytes.size(), end, *this);
  }

  std::size_t deepest() const { return deepest_; }

  std::uint64_t items() const { return items_; }

  bool start_array(std::uint32_t count) { return open(count); }
  bool start_map(std::uint32_t count) { return open(2 * std::uint64_t{count}); }
  bool end_array() { return close(); }
  bool end_map() { return close(); }
  bool visit_ext(const char* data, std::uint32_t size) {
    const std::string_view body(data + 1, size - 1);
    if (static_cast<std::int8_t>(data[0]) != kTupleExtension) return true;
    return starts_with_array(body) && read(body);
  }

 private:
  bool open(std::uint64_t items) {
    items_ += items;
    deepest_ = std::max(deepest_, ++depth_);
    return depth_ <= Value::kMaxDepth && items_ <= most_items_;
  }

  bool close() {
    --depth_;
    return true;
  }

  const std::uint64_t most_items_;
  std::uint64_t items_ = 0;
  std::size_t depth_ = 0;
  std::size_t deepest_ = 0;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

/// Counting stops once it is past `enough`.
std::uint64_t bytes_of_items(std::string_view msgpack, std::uint64_t enough) {
  Gauge gauge(enough / sizeof(Value));
  gauge.read(msgpack);
  return gauge.items() * sizeof(Value);
}

}  // namespace

std::size_t depth_of(std::string_view msgpack) {
  Gauge gauge;
  gauge.read(msgpack);
  return gauge.deepest();
}

Result<std::uint64_t> decoded_size(std::string_view msgpack, std::uint64_t bound) {
  const std::uint64_t bytes = bytes_of_items(msgpack, bound);
  // Headers that promise more items than there are bytes are malformed, which decoding will say.
  if (bytes / sizeof(Value) > msgpack.size()) return 0;
  if (bytes <= bound) return bytes;
  return fail(ErrorCode::refused,
              "the value's items would take {} bytes or more in memory, which is over "
              "max_message_bytes and max_buffered_bytes, {}",
              bytes, bound);
}

Result<Value> Value::from_msgpack(std::string_view bytes, std::uint64_t max_item_bytes) {
  // Every item takes a byte at least, so a short input needs no counting.
  if (bytes.size() <= max_item_bytes / sizeof(Value)) return from_msgpack(bytes);
  const auto size = decoded_size(bytes, max_item_bytes);
  return size ? from_msgpack(bytes) : size.error();
}

}  // namespace hivekad
