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

  /// The value under that key, or null.
  const Value* find(const Value& key) const;
};

/// A msgpack extension that we do not know. It passes through unchanged.
struct Extension {
  std::int8_t type = 0;
  Bytes data;

  friend bool operator==(const Extension&, const Extension&) = default;
};

/// Anything that msgpack holds, with the distinctions that Python makes: False is not 0, 1.0 is
/// not 1, text is not bytes. A default one is None.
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

  /// The content if it is a T, otherwise null.
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&data_);
  }

  /// The content. Throws std::bad_variant_access unless it is a T.
  template <class T>
  const T& as() const {
    return std::get<T>(data_);
  }

  bool is_none() const { return data_.index() == 0; }

  /// The bytes that hivemind writes for the same value.
  std::string to_msgpack() const;
  static Result<Value> from_msgpack(std::string_view bytes);
  /// For a peer's bytes. Each item of a list or a map takes 40 bytes in memory, and a value whose
  /// items would take more than `max_item_bytes` is `refused` before any of them is made.
  static Result<Value> from_msgpack(std::string_view bytes, std::uint64_t max_item_bytes);

  /// As Python prints it, with every control character escaped.
  std::string to_literal() const;
  /// Reads a Python literal or JSON. An error says where the text went wrong.
  static Result<Value> parse(std::string_view text);

  /// True when both have the same msgpack, so a map's order counts and nan equals itself.
  friend bool operator==(const Value& a, const Value& b);

 private:
  Data data_;
};

/// The value as one line of ASCII JSON. What JSON lacks becomes an object with a key such as
/// "$bytes", so that different values never look alike. docs/cli.md has the table.
std::string to_json(const Value& value);

/// Prints the literal.
std::ostream& operator<<(std::ostream& out, const Value& value);

}  // namespace hivekad
