#include <bit>
#include <cmath>
#include <fstream>
#include <limits>
#include <random>
#include <sstream>
#include <string>

#include <gtest/gtest.h>

#include <hivekad/id.hpp>
#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

#include "support/results.hpp"

namespace hivekad {
namespace {

using namespace std::string_literals;
using test::fails;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Result<Value> unpack(std::string_view hex) {
  return Value::from_msgpack(Bytes::from_hex(hex)->str());
}

/// The text parsed and printed again, or the error.
std::string reprint(std::string_view text) {
  const auto value = Value::parse(text);
  return value ? value->to_literal() : value.error().message;
}

template <class Sequence>
Value nested(std::size_t depth) {
  Value value = 1;
  for (std::size_t i = 0; i < depth; ++i) value = Sequence(1, value);
  return value;
}

TEST(Value, AgreesWithEveryVectorFromHivemind) {
  std::ostringstream text;
  text << std::ifstream(HIVEKAD_VECTORS "/values.json").rdbuf();
  const List rows = Value::parse(text.str())->as<List>();
  ASSERT_EQ(rows.size(), 61U);
  for (const Value& row : rows) {
    const auto field = [&](const char* name) {
      return row.as<Map>().find(name)->as<std::string>();
    };
    SCOPED_TRACE(field("literal"));
    const Value parsed = *Value::parse(field("literal"));
    const Value unpacked = *unpack(field("msgpack"));
    EXPECT_EQ(to_hex(parsed.to_msgpack()), field("msgpack"));
    EXPECT_EQ(unpacked.to_literal(), field("literal"));
    EXPECT_EQ(parsed, unpacked);
    EXPECT_EQ(Id::of(parsed).hex(), field("key_id"));
  }
}

TEST(Value, KeepsPythonsDistinctions) {
  const List different = {nullptr,
                          false,
                          0,
                          0.0,
                          -0.0,
                          1,
                          1.0,
                          true,
                          "",
                          Bytes(),
                          List(),
                          Tuple(),
                          Map(),
                          "a",
                          Bytes("a"),
                          List{1},
                          Tuple{1},
                          Map{{1, 2}, {3, 4}},
                          Map{{3, 4}, {1, 2}},
                          std::nan(""),
                          Extension{1, Bytes("a")},
                          Extension{2, Bytes("a")}};
  for (std::size_t i = 0; i < different.size(); ++i) {
    for (std::size_t j = 0; j < different.size(); ++j) {
      EXPECT_EQ(different[i] == different[j], i == j) << different[i] << " and " << different[j];
    }
  }
  EXPECT_EQ(Value(std::uint8_t{7}), Value(7LL));
  EXPECT_EQ(Value(Extension{0x40, Bytes("\x91\x01")}), Value(Tuple{1}));
}

TEST(Value, FindsAMapsKeysByTypeAndContent) {
  const Map map{{1, "integer"}, {1.0, "float"}};
  EXPECT_EQ(*map.find(1.0), "float");
  EXPECT_EQ(map.find(true), nullptr);
}

TEST(ValueMsgpack, ReadsFormsThatItWouldNotWrite) {
  EXPECT_EQ(*unpack("ca3fc00000"), 1.5);
  EXPECT_EQ(*unpack("d30000000000000001"), 1);
  EXPECT_EQ(*unpack("cf0000000000000001"), 1);
  EXPECT_EQ(*unpack("db0000000161"), "a");
  EXPECT_EQ(*unpack("c70640dd0000000101"), Tuple{1});
  EXPECT_EQ(*unpack("c70051"), (Extension{0x51, Bytes()}));
}

TEST(ValueMsgpack, NamesWhatIsWrong) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"", "ends too soon"},
      {"9201", "ends too soon"},
      {"ddffffffff", "ends too soon"},
      {"dfffffffff", "ends too soon"},
      {"dbffffffff", "ends too soon"},
      {"c6ffffffff", "ends too soon"},
      {"c9ffffffff40", "ends too soon"},
      {"d5409201", "ends too soon"},
      {"0101", "more bytes follow"},
      {"d5409001", "more bytes follow"},
      {"c1", "0xc1"},
      {"91c1", "0xc1"},
      {"a1ff", "not UTF-8"},
      {"a3eda080", "not UTF-8"},
      {"c70040", "does not hold an array"},
      {"d44001", "does not hold an array"},
      {"c70340d44090", "does not hold an array"}};
  for (const auto& [hex, problem] : cases) {
    EXPECT_TRUE(fails(unpack(hex), ErrorCode::malformed, problem)) << hex;
  }
}

TEST(Value, BoundsDepthInBothForms) {
  for (const auto make : {nested<List>, nested<Tuple>}) {
    const Value deepest = make(Value::kMaxDepth);
    EXPECT_EQ(*Value::from_msgpack(deepest.to_msgpack()), deepest);
    EXPECT_EQ(*Value::parse(deepest.to_literal()), deepest);
    const Value deeper = Map{{"key", deepest}};
    EXPECT_TRUE(fails(Value::from_msgpack(deeper.to_msgpack()), ErrorCode::malformed, "128 deep"));
    EXPECT_TRUE(fails(Value::parse(deeper.to_literal()), ErrorCode::invalid_argument, "128 deep"));
    EXPECT_FALSE(Value::parse(deepest.to_literal() + ","));
  }
  EXPECT_FALSE(Value::from_msgpack(std::string(1'000'000, '\x91')));
  EXPECT_FALSE(Value::parse(std::string(1'000'000, '(')));
}

TEST(ValueLiteral, PrintsAsPythonDoes) {
  const std::vector<std::pair<Value, const char*>> cases = {
      {1e15, "1000000000000000.0"},
      {1.5e16, "1.5e+16"},
      {0.0001, "0.0001"},
      {0.00001, "1e-05"},
      {5e-324, "5e-324"},
      {0.1 + 0.2, "0.30000000000000004"},
      {-kInfinity, "-inf"},
      {-std::nan(""), "nan"},
      {"it's", R"("it's")"},
      {"'\"\\", R"('\'"\\')"},
      {"\0\a\t\r\x1b\x7f"s, R"('\x00\x07\t\r\x1b\x7f')"},
      {"\u009b\u00a0\u200b\u2028\ufeff\U000e0001", R"('\x9b\xa0\u200b\u2028\ufeff\U000e0001')"},
      {"\xff", R"('\udcff')"},
      {Bytes("é\n'"), R"(b"\xc3\xa9\n'")"},
      {Extension{-1, Bytes("x")}, "ExtType(code=-1, data=b'x')"}};
  for (const auto& [value, literal] : cases) EXPECT_EQ(value.to_literal(), literal);
}

TEST(ValueLiteral, ReadsWhatPeopleType) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"\xef\xbb\xbf \t[ 1 ,\r\n 2 , ]\r\n", "[1, 2]"},
      {"{\"a\": (1,), 2: (3),}", "{'a': (1,), 2: 3}"},
      {"'step', 120", "('step', 120)"},
      {"1,", "(1,)"},
      {"[1_000, 0xFF, 0x_f, -0o17, 0b101, +1, - 1, -0, 00]",
       "[1000, 255, 15, -15, 5, 1, -1, 0, 0]"},
      {"[1., .5, 1E3, 1e-3, 1_0.2_5, 01.5, 0x1e]", "[1.0, 0.5, 1000.0, 0.001, 10.25, 1.5, 30]"},
      {"[true, false, null, NaN, Infinity, -Infinity]", "[True, False, None, nan, inf, -inf]"},
      {R"("\/\b\f\u00e9\ud83d\udc1d")", R"('/\x08\x0cé🐝')"},
      {R"('\/\d\101\0\xe9\U0001f41d')", R"('\\/\\dA\x00é🐝')"},
      {R"([B'\377\u1', r'\n\'', Rb'\x', u''])", R"([b'\xff\\u1', "\\n\\'", b'\\x', ''])"},
      {"'''a'\r\nb\\\r\nc'''", R"("a'\nbc")"},
      {"ExtType(5, b'')", "ExtType(code=5, data=b'')"}};
  for (const auto& [typed, literal] : cases) EXPECT_EQ(reprint(typed), literal);
}

TEST(ValueLiteral, SaysWhatIsWrongAndWhere) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"", "column 1: expected a value, but the text ends"},
      {"('é', step)", "column 7: step is not a value (text needs quotes)"},
      {"[1,\n 2 3]", "line 2, column 4: expected ',' or ']', found \"3]\""},
      {"[1,,]", "column 4: expected a value"},
      {"1 \x1b[2J", R"(column 3: expected nothing more, found "\x1b[2J")"},
      {"{1, 2}", "column 3: expected ':' (msgpack has no sets)"},
      {"{'a': 1, 'a': 2}", "column 10: the key 'a' is given twice"},
      {"['abc]", "column 2: this quote is never closed"},
      {"'abc\\", "column 1: this quote is never closed"},
      {"'a\nb'", "column 1: this quote is not closed on its line"},
      {"'a\xff'", "column 3: this is not UTF-8"},
      {"b'é'", "column 3: bytes are written in ASCII"},
      {R"('\x4')", R"(column 2: \x takes 2 hex digits)"},
      {R"("\ud83d")", "column 2: half of a surrogate pair"},
      {R"('\U00110000')", "column 2: Unicode ends"},
      {R"(b'\400')", "column 3: an octal escape"},
      {R"('\N{DASH}')", "column 2: characters cannot be given by name"},
      {"18446744073709551616", "column 1: msgpack holds only the integers"},
      {"-9223372036854775809", "column 1: msgpack holds only the integers"},
      {"1e999", "column 1: this number does not fit"},
      {"007", "column 1: an integer cannot start with 0"},
      {"1.2.3", "column 1: '1.2.3' is not a number"},
      {"1__0", "column 1: '1__0' is not a number"},
      {"0x", "column 1: '0x' is not a number"},
      {"2j", "column 1: '2j' is not a number"},
      {"--1", "column 1: a number must follow this sign"},
      {"ExtType(64, b'')", "column 9: an extension's code"},
      {"ExtType(1, '')", "column 12: an extension's data is bytes"}};
  for (const auto& [typed, problem] : cases) {
    EXPECT_TRUE(fails(Value::parse(typed), ErrorCode::invalid_argument, problem)) << typed;
  }
}

class RandomValues {
 public:
  explicit RandomValues(std::uint64_t seed) : random_(seed) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }

  Value any(int depth) {
    switch (below(depth > 0 ? 11 : 8)) {
      case 0:
        return nullptr;
      case 1:
        return below(2) == 1;
      case 2:
        return random_() >> below(64);
      case 3:
        return static_cast<std::int64_t>(random_()) >> below(64);
      case 4:
        return number();
      case 5:
        return text();
      case 6:
        return bytes();
      case 7:
        return Extension{static_cast<std::int8_t>(below(64) - below(129)), bytes()};
      case 8:
        return sequence<List>(depth);
      case 9:
        return sequence<Tuple>(depth);
      default:
        return map(depth);
    }
  }

 private:
  double number() {
    const double any = below(2) == 1 ? std::bit_cast<double>(random_()) : double(random_() >> 12);
    return std::isnan(any) ? kInfinity : any;
  }

  std::string text() {
    static const std::vector<std::string> kPieces = {
        "a", "'", "\"", "\\", "/", "\n", "\r", "\0"s, "\x1b", "7", "é", "\u0085", "\u2029", "🐝"};
    std::string out;
    for (auto n = below(12); n > 0; --n) out += kPieces[below(kPieces.size())];
    return out;
  }

  Bytes bytes() {
    std::string out(below(20), '\0');
    for (char& byte : out) byte = static_cast<char>(random_());
    return Bytes(out);
  }

  template <class Sequence>
  Sequence sequence(int depth) {
    Sequence items(below(5));
    for (Value& item : items) item = any(depth - 1);
    return items;
  }

  Map map(int depth) {
    Map entries;
    for (const Value& key : sequence<List>(depth)) {
      if (entries.find(key) == nullptr) entries.emplace_back(key, any(depth - 1));
    }
    return entries;
  }

  std::mt19937_64 random_;
};

TEST(Value, SurvivesBothRoundTrips) {
  for (std::uint64_t seed = 0; seed < 5000; ++seed) {
    const Value value = RandomValues(seed).any(4);
    const std::string literal = value.to_literal();
    ASSERT_EQ(*Value::from_msgpack(value.to_msgpack()), value) << "seed " << seed;
    ASSERT_EQ(*Value::parse(literal), value) << "seed " << seed;
    ASSERT_EQ(printable(literal), literal) << "seed " << seed;
  }
}

TEST(Value, DamagedInputIsAnErrorOrAnotherGoodValue) {
  for (std::uint64_t seed = 0; seed < 5000; ++seed) {
    RandomValues random(seed);
    const Value value = Tuple{random.any(3), random.any(3)};
    std::string packed = value.to_msgpack();
    std::string literal = value.to_literal();
    ASSERT_FALSE(Value::from_msgpack(packed.substr(0, random.below(packed.size()))));
    ASSERT_FALSE(Value::parse(literal.substr(0, random.below(literal.size()))));
    packed[random.below(packed.size())] = static_cast<char>(random.below(256));
    literal[random.below(literal.size())] = static_cast<char>(random.below(256));
    for (const auto& read : {Value::from_msgpack(packed), Value::parse(literal)}) {
      if (read) {
        ASSERT_EQ(*Value::from_msgpack(read->to_msgpack()), *read) << "seed " << seed;
      } else {
        ASSERT_EQ(printable(read.error().message), read.error().message) << "seed " << seed;
      }
    }
  }
}

}  // namespace
}  // namespace hivekad
