// msgpack values, literals, hex and text.

#include <limits>

#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

#include "fuzz/harness.hpp"

namespace hivekad::fuzz {
namespace {

void check_value(const Value& value) {
  const auto unpacked = Value::from_msgpack(value.to_msgpack());
  require(unpacked && *unpacked == value, "a value comes back from its msgpack");
  const std::string literal = value.to_literal();
  require(printable(literal) == literal, "a literal is safe to print");
  const auto parsed = Value::parse(literal);
  // A map in msgpack may repeat a key, while in a literal that is taken for a mistake.
  if (!parsed && parsed.error().message.ends_with("is given twice")) return;
  // Not the values themselves, since a literal does not tell one nan from another.
  require(parsed && parsed->to_literal() == literal, "a value comes back from its literal");
}

void read_msgpack(std::string_view input) {
  if (const auto value = Value::from_msgpack(input); accepted(value)) check_value(*value);
}

void read_literal(std::string_view input) {
  if (const auto value = Value::parse(input); accepted(value)) check_value(*value);
}

void read_text(std::string_view input) {
  const std::string shown = printable(input);
  require(is_utf8(shown) && printable(shown) == shown, "escaped text needs no more escaping");
  require(Bytes::from_hex(to_hex(input))->str() == input, "bytes come back from their hex");
  accepted(Bytes::from_hex(input));
}

}  // namespace

std::vector<Parser> parsers() {
  const List values = {nullptr,
                       Tuple{true, -1, 300, std::numeric_limits<std::uint64_t>::max()},
                       List{0.5, 1e300, -std::numeric_limits<double>::infinity()},
                       Map{{"caf\xc3\xa9\n", Bytes("\xff")}, {Tuple{1}, Map{}}},
                       Extension{5, Bytes("data")},
                       std::string(300, 'x')};
  Parser msgpack{read_msgpack, {std::string(Value::kMaxDepth, '\x91') + '\x01'}};
  Parser literal{read_literal,
                 {R"({"a": [null, true, 1e-3, "\ud83d\ude00", NaN]})", R"((0x1f, 1_000, '\101',))",
                  std::string(Value::kMaxDepth, '[') + std::string(Value::kMaxDepth, ']')}};
  for (const Value& value : values) {
    msgpack.seeds.push_back(value.to_msgpack());
    literal.seeds.push_back(value.to_literal());
  }
  return {msgpack, literal, {read_text, {"0x00fF", "\xe2\x80\xae\x1b[0m\xf0\x9f\x98\x80"}}};
}

}  // namespace hivekad::fuzz
