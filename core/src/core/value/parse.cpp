// Value::parse: the grammar of Python's literals, which with a few more words covers JSON.

#include <algorithm>
#include <cstdint>
#include <string>
#include <unordered_set>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

#include "core/value/scanner.hpp"
#include "core/value/tuple_extension.hpp"

namespace hivekad {
namespace literal {
namespace {

/// How much of the user's text an error repeats.
constexpr std::size_t kExcerptBytes = 20;

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  /// As in Python, the outermost tuple needs no parentheses.
  Value whole() {
    Value first = value();
    if (at_end()) return first;
    if (!rest_.starts_with(',')) throw expected("nothing more");
    Tuple items;
    items.push_back(std::move(first));
    while (accept(",") && !at_end()) items.push_back(value());
    if (!at_end()) throw expected("','");
    if (deepest_ == Value::kMaxDepth) throw too_deep();
    return items;
  }

 private:
  bool at_end() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n\f\v"), rest_.size()));
    return rest_.empty();
  }

  bool accept(std::string_view token) {
    if (at_end() || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw expected(fmt::format("'{}'", token));
  }

  SyntaxError expected(std::string_view what) const {
    if (rest_.empty()) return {rest_, fmt::format("expected {}, but the text ends", what)};
    return {rest_, fmt::format("expected {}, found \"{}\"", what, printable(rest_, kExcerptBytes))};
  }

  SyntaxError too_deep() const {
    return {rest_, fmt::format("a value nests {} deep at most", Value::kMaxDepth)};
  }

  Value value() {
    if (at_end()) throw expected("a value");
    if (accept("[")) return list();
    if (accept("(")) return tuple();
    if (accept("{")) return map();
    if (starts_with_string(rest_)) return scan_string(rest_);
    if (std::string_view("+-.0123456789").find(rest_[0]) != rest_.npos) return scan_number(rest_);
    return word();
  }

  /// Calls `item` for each item up to `closer`, and says whether there was a comma.
  bool items_until(std::string_view closer, const auto& item) {
    if (depth_ == Value::kMaxDepth) throw too_deep();
    deepest_ = std::max(deepest_, ++depth_);
    bool comma = false;
    while (!accept(closer)) {
      item();
      if (accept(closer)) break;
      if (!accept(",")) throw expected(fmt::format("',' or '{}'", closer));
      comma = true;
    }
    --depth_;
    return comma;
  }

  Value list() {
    List items;
    items_until("]", [&] { items.push_back(value()); });
    return items;
  }

  Value tuple() {
    Tuple items;
    const bool comma = items_until(")", [&] { items.push_back(value()); });
    if (items.size() == 1 && !comma) return std::move(items[0]);
    return items;
  }

  Value map() {
    Map entries;
    std::unordered_set<std::string> seen;
    items_until("}", [&] {
      const std::string_view start = rest_;
      Value key = value();
      if (!accept(":")) throw expected("':' (msgpack has no sets)");
      if (!seen.insert(key.to_msgpack()).second) {
        const std::string shown = printable(key.to_literal(), kExcerptBytes);
        throw SyntaxError{start, fmt::format("the key {} is given twice", shown)};
      }
      entries.emplace_back(std::move(key), value());
    });
    return entries;
  }

  Value word() {
    const std::string_view start = rest_;
    const std::string_view word = scan_word(rest_);
    if (word.empty()) throw expected("a value");
    if (word == "None" || word == "null") return nullptr;
    if (word == "True" || word == "true") return true;
    if (word == "False" || word == "false") return false;
    if (word == "ExtType") return extension();
    if (word == "inf" || word == "Infinity" || word == "nan" || word == "NaN") {
      rest_ = start;
      return scan_number(rest_);
    }
    throw SyntaxError{start, fmt::format("{} is not a value (text needs quotes)",
                                         printable(word, kExcerptBytes))};
  }

  /// What follows the name in ExtType(code=5, data=b'...'). The keywords may be left out.
  Value extension() {
    expect("(");
    if (accept("code")) expect("=");
    if (at_end()) throw expected("a code");
    const std::string_view code_start = rest_;
    const Value code = scan_number(rest_);
    const auto* type = code.get_if<std::int64_t>();
    if (type == nullptr || !std::in_range<std::int8_t>(*type) || *type == kTupleExtension) {
      throw SyntaxError{code_start, "an extension's code is from -128 to 127, and 64 is a tuple"};
    }
    expect(",");
    if (accept("data")) expect("=");
    if (at_end() || !starts_with_string(rest_)) throw expected("bytes");
    const std::string_view data_start = rest_;
    const Value data = scan_string(rest_);
    if (data.get_if<Bytes>() == nullptr) {
      throw SyntaxError{data_start, "an extension's data is bytes: b'...'"};
    }
    accept(",");
    expect(")");
    return Extension{static_cast<std::int8_t>(*type), data.as<Bytes>()};
  }

  std::string_view rest_;
  std::size_t depth_ = 0;
  std::size_t deepest_ = 0;
};

/// The place that follows `before`, counted in characters from 1.
std::string place_after(std::string_view before) {
  const auto line = 1 + std::ranges::count(before, '\n');
  const auto column = 1 + std::ranges::count_if(before.substr(before.rfind('\n') + 1),
                                                [](char byte) { return (byte & 0xc0) != 0x80; });
  if (line == 1) return fmt::format("column {}", column);
  return fmt::format("line {}, column {}", line, column);
}

}  // namespace
}  // namespace literal

Result<Value> Value::parse(std::string_view text) {
  text = without_byte_order_mark(text);
  try {
    return literal::Parser(text).whole();
  } catch (const literal::SyntaxError& error) {
    const std::string_view before = text.substr(0, text.size() - error.at.size());
    return fail(ErrorCode::invalid_argument, "{}: {}", literal::place_after(before), error.problem);
  }
}

}  // namespace hivekad
