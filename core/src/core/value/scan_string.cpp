// Quoted text and bytes, with the escapes of both Python and JSON.

#include <charconv>
#include <cstdint>

#include <fmt/format.h>

#include <hivekad/text.hpp>

#include "core/value/scanner.hpp"

namespace hivekad::literal {
namespace {

void append_utf8(std::string& out, std::uint32_t point) {
  if (point < 0x80) {
    out += static_cast<char>(point);
    return;
  }
  const int trailing = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  out += static_cast<char>(0xff80U >> trailing | point >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i)
    out += static_cast<char>(0x80 | (point >> (6 * i) & 0x3f));
}

class StringScanner {
 public:
  explicit StringScanner(std::string_view& rest) : rest_(rest), start_(rest) {
    const std::string_view prefix = scan_word(rest_);
    is_bytes_ = prefix.find_first_of("bB") != prefix.npos;
    is_raw_ = prefix.find_first_of("rR") != prefix.npos;
    quote_ = rest_.substr(0, rest_.starts_with("'''") || rest_.starts_with(R"(""")") ? 3 : 1);
    rest_.remove_prefix(quote_.size());
  }

  Value scan() {
    while (!rest_.starts_with(quote_)) {
      if (rest_.starts_with('\\')) {
        read_escape();
      } else if (quote_.size() == 1 && rest_.starts_with('\n')) {
        throw SyntaxError{start_, "this quote is not closed on its line"};
      } else {
        copy_character();
      }
    }
    rest_.remove_prefix(quote_.size());
    return is_bytes_ ? Value(Bytes(std::move(out_))) : Value(std::move(out_));
  }

 private:
  void copy_character() {
    if (rest_.empty()) throw SyntaxError{start_, "this quote is never closed"};
    if (rest_.starts_with("\r\n")) {
      rest_.remove_prefix(1);
      return;
    }
    const std::string_view before = rest_;
    const auto point = take_code_point(rest_);
    if (!point) throw SyntaxError{before, "this is not UTF-8"};
    if (is_bytes_ && *point > 0x7f) {
      throw SyntaxError{before, "bytes are written in ASCII, with \\x escapes for the rest"};
    }
    out_ += before.substr(0, before.size() - rest_.size());
  }

  void read_escape() {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    escape_ = rest_;
    rest_.remove_prefix(1);
    if (rest_.starts_with("\r\n")) rest_.remove_prefix(1);
    const char letter = rest_.empty() ? '\0' : rest_[0];
    if (is_raw_) {
      keep_escape();
      return;
    }
    if (const auto index = kLetters.find(letter); index != kLetters.npos) {
      out_ += kMeanings[index];
      rest_.remove_prefix(1);
    } else if (letter == '\n') {
      rest_.remove_prefix(1);
    } else if (letter == '/' && quote_ == "\"" && !is_bytes_) {
      copy_character();  // JSON's. Python would keep the backslash.
    } else if (letter >= '0' && letter <= '7') {
      append(read_octal());
    } else if (letter == 'x') {
      append(read_hex(2));
    } else if ((letter == 'u' || letter == 'U') && !is_bytes_) {
      append(read_unicode());
    } else if (letter == 'N' && !is_bytes_) {
      throw SyntaxError{escape_, "characters cannot be given by name: use \\u"};
    } else {
      keep_escape();
    }
  }

  void keep_escape() {
    out_ += '\\';
    copy_character();
  }

  std::uint32_t read_octal() {
    const std::string_view digits = rest_.substr(0, 3);
    std::uint32_t number = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), number, 8).ptr;
    if (number > 0xff) throw SyntaxError{escape_, "an octal escape is \\377 at most"};
    rest_.remove_prefix(static_cast<std::size_t>(end - digits.data()));
    return number;
  }

  /// Reads the escape's letter and the digits after it.
  std::uint32_t read_hex(std::size_t count) {
    const std::string_view digits = rest_.substr(1, count);
    std::uint32_t number = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), number, 16).ptr;
    if (static_cast<std::size_t>(end - digits.data()) != count) {
      throw SyntaxError{escape_, fmt::format("\\{} takes {} hex digits", rest_[0], count)};
    }
    rest_.remove_prefix(1 + count);
    return number;
  }

  std::uint32_t read_unicode() {
    const std::uint32_t point = read_hex(rest_[0] == 'u' ? 4 : 8);
    if (point > 0x10ffff) throw SyntaxError{escape_, "Unicode ends at \\U0010ffff"};
    if (point < 0xd800 || point > 0xdfff) return point;
    if (point < 0xdc00 && rest_.starts_with("\\u")) {
      rest_.remove_prefix(1);
      const std::uint32_t low = read_hex(4);
      if (low >= 0xdc00 && low <= 0xdfff) return 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
    }
    throw SyntaxError{escape_, "half of a surrogate pair cannot be written as UTF-8"};
  }

  void append(std::uint32_t number) {
    if (is_bytes_) {
      out_ += static_cast<char>(number);
    } else {
      append_utf8(out_, number);
    }
  }

  std::string_view& rest_;
  std::string_view start_;
  std::string_view escape_;
  std::string_view quote_;
  bool is_bytes_ = false;
  bool is_raw_ = false;
  std::string out_;
};

}  // namespace

bool starts_with_string(std::string_view rest) {
  std::string prefix(scan_word(rest));
  if (!rest.starts_with('\'') && !rest.starts_with('"')) return false;
  for (char& letter : prefix) letter |= 0x20;  // Lower case.
  return prefix.empty() || prefix == "b" || prefix == "r" || prefix == "u" || prefix == "br" ||
         prefix == "rb";
}

Value scan_string(std::string_view& rest) {
  return StringScanner(rest).scan();
}

}  // namespace hivekad::literal
