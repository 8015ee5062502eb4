#pragma once

#include <string>
#include <string_view>

#include <hivekad/value.hpp>

namespace hivekad::literal {

/// Unwinds the parser's recursion. Value::parse catches it, so it never reaches a caller.
struct SyntaxError {
  /// The text from the place of the error to the end.
  std::string_view at;
  std::string problem;
};

// Each of these removes one token from the front of `rest`, or throws SyntaxError.

/// Whether a quote comes next, perhaps after a prefix such as b or r.
bool starts_with_string(std::string_view rest);
/// Text or Bytes.
Value scan_string(std::string_view& rest);
/// An integer or a float, with its sign.
Value scan_number(std::string_view& rest);
/// Letters, digits and underscores: possibly none.
std::string_view scan_word(std::string_view& rest);

}  // namespace hivekad::literal
