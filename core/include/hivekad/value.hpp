#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <hivekad/bytes.hpp>
#include <hivekad/result.hpp>

namespace hivekad {

class Value;

/// Python's list and tuple, which are different values: `List{1, "x"}`, `Tuple{1, "x"}`.
struct List : std::vector<Value> {
  using vector::vector;
};
struct Tuple : std::vector<Value> {
  using vector::vector;
};

/// Python's dict, in the order of insertion: `Map{{"step", 120}, {"loss", 0.5}}`.
struct Map : std::vector<std::pair<Value, Value>> {
  using vector::vector;

  /// Returns the value under `key`, or null if there is none.
  const Value* find(const Value& key) const;
};

/// A msgpack extension type that hivekad does not interpret. It passes through unchanged.
struct Extension {
  std::int8_t type = 0;
  Bytes data;

  friend bool operator==(const Extension&, const Extension&) = default;
};

/// Anything that msgpack can hold, with the distinctions that Python makes: False is not 0, 1.0 is
/// not 1, and text is not bytes. A default Value is None.
class Value {
 public:
  /// Parsers refuse deeper nesting, which keeps recursion far from the end of any stack.
  static constexpr std::size_t kMaxDepth = 128;

  Value() = default;
  Value(std::nullptr_t) {}
  template <std::same_as<bool> B>
  Value(B flag) : data_(flag) {}
  template <std::integral I>
    requires(!std::same_as<I, bool> && !std::same_as<I, char>)
  Value(I number) {
    if (std::in_range<std::int64_t>(number)) {
      data_.emplace<std::int64_t>(static_cast<std::int64_t>(number));
    } else {
      data_.emplace<std::uint64_t>(static_cast<std::uint64_t>(number));
    }
  }
  template <std::floating_point F>
  Value(F number) : data_(static_cast<double>(number)) {}
  /// Text, which has to be UTF-8 for Python to read it.
  Value(std::string text) : data_(std::move(text)) {}
  Value(std::string_view text) : data_(std::string(text)) {}
  Value(const char* text) : data_(std::string(text)) {}
  Value(Bytes bytes) : data_(std::move(bytes)) {}
  Value(List list) : data_(std::move(list)) {}
  Value(Tuple tuple) : data_(std::move(tuple)) {}
  Value(Map map) : data_(std::move(map)) {}
  Value(Extension extension) : data_(std::move(extension)) {}

  /// What a Value can be. An integer is a uint64_t only when it is too large for an int64_t.
  using Data = std::variant<std::nullptr_t, bool, std::int64_t, std::uint64_t, double, std::string,
                            Bytes, List, Tuple, Map, Extension>;

  /// For std::visit.
  const Data& data() const { return data_; }

  /// Returns the content if it is a T, and otherwise null.
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&data_);
  }

  /// Returns the content. Throws std::bad_variant_access unless it is a T.
  template <class T>
  const T& as() const {
    return std::get<T>(data_);
  }

  bool is_none() const { return data_.index() == 0; }

  /// Returns the same bytes that hivemind writes for this value.
  std::string to_msgpack() const;
  static Result<Value> from_msgpack(std::string_view bytes);
  /// Decodes untrusted bytes. Each item of a list or a map takes 40 bytes of memory. If the items
  /// would take more than `max_item_bytes`, this fails with `refused` before it allocates any.
  static Result<Value> from_msgpack(std::string_view bytes, std::uint64_t max_item_bytes);

  /// Returns the value as Python prints it, with every control character escaped.
  std::string to_literal() const;
  /// Reads a Python literal or JSON. An error says where the text went wrong.
  static Result<Value> parse(std::string_view text);

  /// True when both have the same msgpack, so a map's order counts and nan equals itself.
  friend bool operator==(const Value& a, const Value& b);

 private:
  Data data_;
};

/// As `items.reserve(count)`, but a long list then fills about twice as fast.
void reserve_items(std::vector<Value>& items, std::size_t count);

/// Returns the value as one line of ASCII JSON. A type that JSON lacks becomes an object with a key
/// such as "$bytes", so that different values never look alike. docs/cli.md has the table.
std::string to_json(const Value& value);

/// Prints the literal.
std::ostream& operator<<(std::ostream& out, const Value& value);

}  // namespace hivekad
