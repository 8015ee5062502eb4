#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Helpers for programs that print or parse untrusted text.

namespace hivekad {

std::string to_hex(std::string_view bytes);

/// Removes the ASCII white space at both ends.
std::string_view trim(std::string_view text);

/// Some editors put this in front of UTF-8.
inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

inline std::string_view without_byte_order_mark(std::string_view text) {
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

/// Removes and returns the first code point of `text`. If `text` does not start with valid UTF-8,
/// it is left unchanged and the result is empty.
std::optional<char32_t> take_code_point(std::string_view& text);

bool is_utf8(std::string_view text);

/// Whether a code point can move the cursor, start an escape sequence or reorder a line.
bool is_control(char32_t code_point);

/// Makes untrusted bytes safe for one line of a terminal or a log, by escaping control characters
/// and invalid UTF-8. Input past `max_bytes` is replaced by "...".
std::string printable(std::string_view text, std::size_t max_bytes = std::string_view::npos);

}  // namespace hivekad
