// Numbers as Python and JSON spell them.

#include <algorithm>
#include <charconv>
#include <cstdint>

#include <fmt/format.h>

#include <hivekad/text.hpp>

#include "core/value/scanner.hpp"

namespace hivekad::literal {
namespace {

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_word_character(char c) {
  return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

int base_of(std::string_view token) {
  if (token.size() < 2 || token[0] != '0') return 10;
  if (token[1] == 'x' || token[1] == 'X') return 16;
  if (token[1] == 'o' || token[1] == 'O') return 8;
  if (token[1] == 'b' || token[1] == 'B') return 2;
  return 10;
}

/// Takes all that looks like part of a number, so that "12ab" is one error and not two tokens.
std::string_view scan_token(std::string_view& rest) {
  const bool decimal = base_of(rest) == 10;
  std::size_t size = 0;
  for (char last = 0; size < rest.size(); last = rest[size++]) {
    const char c = rest[size];
    const bool exponent_sign = decimal && (c == '+' || c == '-') && (last == 'e' || last == 'E');
    if (!is_word_character(c) && c != '.' && !exponent_sign) break;
  }
  const std::string_view token = rest.substr(0, size);
  rest.remove_prefix(size);
  return token;
}

/// Drops each underscore that stands between digits. Any other stays, and spoils the number.
std::string without_underscores(std::string_view token, int base) {
  const auto digit_at = [&](std::size_t i) {
    return i < token.size() && (base == 10 ? is_digit(token[i]) : token[i] != '_');
  };
  std::string digits;
  for (std::size_t i = 0; i < token.size(); ++i) {
    if (token[i] != '_' || !digit_at(i - 1) || !digit_at(i + 1)) digits += token[i];
  }
  return digits;
}

struct Number {
  std::string_view start;
  bool negative = false;
  std::string_view token;

  SyntaxError not_a_number() const {
    if (token.empty()) return {start, "a number must follow this sign"};
    return {start, fmt::format("'{}' is not a number", printable(token, 40))};
  }

  Value as_float(const std::string& digits) const {
    double number = 0;
    const char* const end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, number);
    if (stop != end || error == std::errc::invalid_argument) throw not_a_number();
    if (error != std::errc{}) throw SyntaxError{start, "this number does not fit a 64-bit float"};
    return negative ? -number : number;
  }

  Value as_integer(const std::string& digits, int base) const {
    std::uint64_t size = 0;
    const char* const end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, size, base);
    if (stop != end || error == std::errc::invalid_argument) throw not_a_number();
    if (error != std::errc{} || (negative && size > std::uint64_t{1} << 63)) {
      throw SyntaxError{start, "msgpack holds only the integers from -2**63 to 2**64 - 1"};
    }
    if (base == 10 && digits[0] == '0' && size != 0) {
      throw SyntaxError{start, "an integer cannot start with 0 (octal is written 0o17)"};
    }
    return negative ? Value(static_cast<std::int64_t>(0 - size)) : Value(size);
  }
};

}  // namespace

std::string_view scan_word(std::string_view& rest) {
  const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, is_word_character));
  rest.remove_prefix(word.size());
  return word;
}

Value scan_number(std::string_view& rest) {
  Number number{.start = rest, .negative = rest.starts_with('-')};
  if (number.negative || rest.starts_with('+')) {
    rest.remove_prefix(std::min(rest.find_first_not_of(' ', 1), rest.size()));
  }
  number.token = scan_token(rest);
  const int base = base_of(number.token);
  const std::string digits = without_underscores(number.token, base);
  if (base != 10) return number.as_integer(digits.substr(2), base);
  return std::ranges::all_of(digits, is_digit) ? number.as_integer(digits, 10)
                                               : number.as_float(digits);
}

}  // namespace hivekad::literal
