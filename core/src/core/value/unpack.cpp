// Value::from_msgpack: the boundary at which a peer's bytes become a Value.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include <msgpack/null_visitor.hpp>
#include <msgpack/unpack.hpp>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

#include "core/huge_pages.hpp"
#include "core/value/tuple_extension.hpp"

namespace hivekad {
namespace {

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): how msgpack visitors work
/// Builds one Value from the events of msgpack's parser. A tuple's body gets a Builder of its own.
class Builder : public msgpack::null_visitor {
 public:
  /// What the Builders of one input share.
  struct Shared {
    /// Every item takes a byte at least, so headers that promise more than this are lying.
    std::size_t items_left = 0;
    std::size_t depth = 0;
    std::string problem;
  };

  explicit Builder(Shared& shared) : shared_(shared) {}

  bool read(std::string_view bytes) {
    std::size_t end = 0;
    if (bytes.empty()) return refuse(kCutShort);
    if (!msgpack::parse(bytes.data(), bytes.size(), end, *this)) return refuse(kCutShort);
    return end == bytes.size() || refuse("more bytes follow the value");
  }

  Value take() { return std::move(result_); }

  bool visit_nil() { return add(nullptr); }
  bool visit_boolean(bool flag) { return add(flag); }
  bool visit_positive_integer(std::uint64_t number) { return add(number); }
  bool visit_negative_integer(std::int64_t number) { return add(number); }
  bool visit_float32(float number) { return add(number); }
  bool visit_float64(double number) { return add(number); }
  bool visit_bin(const char* data, std::uint32_t size) {
    return add(Bytes(std::string(std::string_view(data, size))));
  }
  bool visit_str(const char* data, std::uint32_t size) {
    const std::string_view text(data, size);
    return is_utf8(text) ? add(text) : refuse("its text is not UTF-8");
  }
  bool visit_ext(const char* data, std::uint32_t size) {
    const auto type = static_cast<std::int8_t>(data[0]);
    const std::string_view body(data + 1, size - 1);
    if (type == kTupleExtension) return add_tuple(body);
    return add(Extension{type, Bytes(std::string(body))});
  }

  bool start_array(std::uint32_t count) { return open(count); }
  bool end_array() {
    return in_tuple_ && open_.size() == 1 ? add(close<Tuple>()) : add(close<List>());
  }
  bool start_map(std::uint32_t count) { return open(2 * std::uint64_t{count}); }
  bool end_map() {
    auto items = close<List>();
    Map map;
    map.reserve(items.size() / 2);
    for (std::size_t i = 0; i < items.size(); i += 2) {
      map.emplace_back(std::move(items[i]), std::move(items[i + 1]));
    }
    return add(std::move(map));
  }

  void parse_error(std::size_t /*parsed*/, std::size_t /*at*/) {
    refuse("it has the byte 0xc1, which is no type");
  }

 private:
  static constexpr std::string_view kCutShort = "it ends too soon";

  /// The first problem is the one to report.
  bool refuse(std::string_view problem) {
    if (shared_.problem.empty()) shared_.problem = problem;
    return false;
  }

  /// Builds the Value in its place, since moving one costs more than reading a number.
  template <class T>
  bool add(T&& content) {
    if (open_.empty()) {
      result_ = Value(std::forward<T>(content));
    } else {
      open_.back().emplace_back(std::forward<T>(content));
    }
    return true;
  }

  bool open(std::uint64_t count) {
    if (shared_.depth == Value::kMaxDepth) {
      return refuse(fmt::format("it nests more than {} deep", Value::kMaxDepth));
    }
    if (count > shared_.items_left) return refuse(kCutShort);
    shared_.items_left -= count;
    ++shared_.depth;
    reserve_items(open_.emplace_back(), count);
    return true;
  }

  template <class Sequence>
  Sequence close() {
    Sequence items;
    items.swap(open_.back());
    open_.pop_back();
    --shared_.depth;
    return items;
  }

  bool add_tuple(std::string_view body) {
    if (!starts_with_array(body)) return refuse("a tuple does not hold an array");
    Builder inner(shared_);
    inner.in_tuple_ = true;
    return inner.read(body) && add(inner.take());
  }

  Shared& shared_;
  bool in_tuple_ = false;
  std::vector<std::vector<Value>> open_;
  Value result_;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

void reserve_items(std::vector<Value>& items, std::size_t count) {
  items.reserve(count);
  prepare_to_fill({reinterpret_cast<char*>(items.data()), count * sizeof(Value)});
}

Result<Value> Value::from_msgpack(std::string_view bytes) {
  Builder::Shared shared{.items_left = bytes.size()};
  Builder builder(shared);
  if (!builder.read(bytes)) return fail(ErrorCode::malformed, "bad msgpack: {}", shared.problem);
  return builder.take();
}

}  // namespace hivekad
