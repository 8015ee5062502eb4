// Value::to_literal: Python's repr.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <ostream>
#include <string>
#include <utility>

#include <fmt/format.h>

#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

namespace hivekad {
namespace {

/// The code points that Python escapes: Unicode's controls, format characters, separators other
/// than the space, and private use. Python also escapes those that its own Unicode version has not
/// assigned, which we leave alone except in the last three planes.
constexpr auto kUnprintable = std::to_array<std::pair<char32_t, char32_t>>({
    {0x0000, 0x001f},   {0x007f, 0x00a0},   {0x00ad, 0x00ad},    {0x0600, 0x0605},
    {0x061c, 0x061c},   {0x06dd, 0x06dd},   {0x070f, 0x070f},    {0x0890, 0x0891},
    {0x08e2, 0x08e2},   {0x1680, 0x1680},   {0x180e, 0x180e},    {0x2000, 0x200f},
    {0x2028, 0x202f},   {0x205f, 0x206f},   {0x3000, 0x3000},    {0xd800, 0xf8ff},
    {0xfdd0, 0xfdef},   {0xfeff, 0xfeff},   {0xfff0, 0xfffb},    {0xfffe, 0xffff},
    {0x110bd, 0x110bd}, {0x110cd, 0x110cd}, {0x13430, 0x1343f},  {0x1bca0, 0x1bca3},
    {0x1d173, 0x1d17a}, {0xe0000, 0xe00ff}, {0xe01f0, 0x10ffff},
});

bool is_printable(char32_t point) {
  const auto* const range =
      std::partition_point(kUnprintable.begin(), kUnprintable.end(),
                           [point](const auto& candidate) { return candidate.second < point; });
  return point < range->first;
}

std::string escape(std::uint32_t point) {
  if (point == '\n') return "\\n";
  if (point == '\r') return "\\r";
  if (point == '\t') return "\\t";
  if (point <= 0xff) return fmt::format("\\x{:02x}", point);
  if (point <= 0xffff) return fmt::format("\\u{:04x}", point);
  return fmt::format("\\U{:08x}", point);
}

char quote_for(std::string_view content) {
  return content.find('\'') != content.npos && content.find('"') == content.npos ? '"' : '\'';
}

/// How one byte is written in a bytes literal.
struct ByteSpelling {
  std::array<char, 4> text{};
  std::uint32_t size = 0;
};

std::array<ByteSpelling, 256> byte_spellings_within(char quote) {
  std::array<ByteSpelling, 256> spellings;
  for (std::uint32_t byte = 0; byte < spellings.size(); ++byte) {
    const auto letter = static_cast<char>(byte);
    std::string text = byte >= ' ' && byte <= '~' ? std::string(1, letter) : escape(byte);
    if (letter == quote || letter == '\\') text.insert(0, 1, '\\');
    ByteSpelling& spelling = spellings[byte];
    spelling.size =
        static_cast<std::uint32_t>(text.copy(spelling.text.data(), spelling.text.size()));
  }
  return spellings;
}

/// Uses a table and no branches, since a value may have megabytes of unpredictable bytes.
void append_spelled_bytes(std::string& out, std::string_view bytes, char quote) {
  static const auto kWithinSingle = byte_spellings_within('\'');
  static const auto kWithinDouble = byte_spellings_within('"');
  const auto& spellings = quote == '"' ? kWithinDouble : kWithinSingle;
  constexpr std::size_t kLongest = sizeof(ByteSpelling::text);

  std::size_t size = out.size();
  for (const unsigned char byte : bytes) size += spellings[byte].size;
  const std::size_t start = out.size();
  // Each copy takes kLongest bytes, so the last one needs room beyond the end.
  out.resize(size + kLongest);
  char* next = &out[start];
  for (const unsigned char byte : bytes) {
    const ByteSpelling spelling = spellings[byte];
    std::memcpy(next, spelling.text.data(), kLongest);
    next += spelling.size;
  }
  out.resize(size);
}

struct Printer {
  std::string out;

  void print(const Value& value) { std::visit(*this, value.data()); }

  void operator()(std::nullptr_t) { out += "None"; }
  void operator()(bool flag) { out += flag ? "True" : "False"; }
  void operator()(std::int64_t number) { out += std::to_string(number); }
  void operator()(std::uint64_t number) { out += std::to_string(number); }

  // fmt picks the same digits as Python, and turns to exponents at the same sizes.
  void operator()(double number) {
    const std::string text = fmt::format("{}", number);
    out += text == "-nan" ? "nan" : text;
    if (text.find_first_not_of("-0123456789") == text.npos) out += ".0";
  }

  void operator()(const std::string& text) {
    const char quote = quote_for(text);
    out += quote;
    for (std::string_view rest = text; !rest.empty();) {
      const std::string_view before = rest;
      const auto point = take_code_point(rest);
      if (!point) {
        // As Python shows a byte that it could not decode.
        out += escape(0xdc00U + static_cast<unsigned char>(rest[0]));
        rest.remove_prefix(1);
      } else if (is_printable(*point)) {
        if (before[0] == quote || before[0] == '\\') out += '\\';
        out += before.substr(0, before.size() - rest.size());
      } else {
        out += escape(*point);
      }
    }
    out += quote;
  }

  void operator()(const Bytes& bytes) {
    const char quote = quote_for(bytes.str());
    out += 'b';
    out += quote;
    append_spelled_bytes(out, bytes.str(), quote);
    out += quote;
  }

  void operator()(const List& list) {
    out += '[';
    print_items(list);
    out += ']';
  }

  void operator()(const Tuple& tuple) {
    out += '(';
    print_items(tuple);
    out += tuple.size() == 1 ? ",)" : ")";
  }

  void operator()(const Map& map) {
    out += '{';
    std::string_view separator;
    for (const auto& [key, value] : map) {
      out += std::exchange(separator, ", ");
      print(key);
      out += ": ";
      print(value);
    }
    out += '}';
  }

  void operator()(const Extension& extension) {
    out += fmt::format("ExtType(code={}, data=", int{extension.type});
    (*this)(extension.data);
    out += ')';
  }

  void print_items(const std::vector<Value>& items) {
    std::string_view separator;
    for (const Value& item : items) {
      out += std::exchange(separator, ", ");
      print(item);
    }
  }
};

}  // namespace

std::string Value::to_literal() const {
  Printer printer;
  printer.print(*this);
  return std::move(printer.out);
}

std::ostream& operator<<(std::ostream& out, const Value& value) {
  return out << value.to_literal();
}

}  // namespace hivekad
