#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include <fmt/format.h>

#include <hivekad/text.hpp>

namespace hivekad {

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex(2 * bytes.size(), '\0');
  char* next = hex.data();
  for (const unsigned char byte : bytes) {
    *next++ = kDigits[byte >> 4];
    *next++ = kDigits[byte & 15];
  }
  return hex;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\v\f";
  const auto first = text.find_first_not_of(kSpace);
  if (first == text.npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::optional<char32_t> take_code_point(std::string_view& text) {
  if (text.empty()) return std::nullopt;
  const auto lead = static_cast<std::uint8_t>(text[0]);
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length == 0) {
    text.remove_prefix(1);
    return lead;
  }
  if (length == 1 || length > 4 || length > text.size()) return std::nullopt;
  char32_t point = lead & (0x7fU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return std::nullopt;
    point = point << 6 | (byte & 0x3fU);
  }
  constexpr std::array<char32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = point >= 0xd800 && point <= 0xdfff;
  if (point < kLeastOfLength[length] || point > 0x10ffff || surrogate) return std::nullopt;
  text.remove_prefix(length);
  return point;
}

bool is_utf8(std::string_view text) {
  do {
    // Most text is ASCII, which can be passed over eight bytes at a time.
    for (std::uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
      std::memcpy(&word, text.data(), sizeof word);
      if ((word & 0x8080'8080'8080'8080) != 0) break;
    }
    while (!text.empty() && static_cast<std::uint8_t>(text[0]) < 0x80) text.remove_prefix(1);
  } while (!text.empty() && take_code_point(text));
  return text.empty();
}

bool is_control(char32_t point) {
  const bool c0_or_c1 = point < 0x20 || (point >= 0x7f && point <= 0x9f);
  const bool separator_or_direction = point == 0x061c || point == 0x200e || point == 0x200f ||
                                      (point >= 0x2028 && point <= 0x202e) ||
                                      (point >= 0x2066 && point <= 0x2069);
  return c0_or_c1 || separator_or_direction;
}

namespace {

std::string escape(char32_t point) {
  if (point == '\n') return "\\n";
  if (point == '\r') return "\\r";
  if (point == '\t') return "\\t";
  const auto number = static_cast<std::uint32_t>(point);
  return number <= 0xff ? fmt::format("\\x{:02x}", number) : fmt::format("\\u{:04x}", number);
}

}  // namespace

std::string printable(std::string_view text, std::size_t max_bytes) {
  std::string out;
  std::string_view rest = text;
  while (!rest.empty()) {
    if (text.size() - rest.size() >= max_bytes) return out + "...";
    const std::string_view before = rest;
    const auto point = take_code_point(rest);
    if (!point) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(rest[0]));
      rest.remove_prefix(1);
    } else if (is_control(*point)) {
      out += escape(*point);
    } else {
      out += before.substr(0, before.size() - rest.size());
    }
  }
  return out;
}

}  // namespace hivekad
