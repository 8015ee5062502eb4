#pragma once

#include <string>
#include <string_view>

#include <hivekad/item.hpp>
#include <hivekad/result.hpp>

// Subkeys that have owners, on the command line.

namespace hivekad::tools {

/// The subkey that --sign makes of --subkey: None gives the tag alone, text and bytes get it
/// appended, and any other value is paired with it. One that has a tag stays as it is.
Value with_tag(const Value& subkey, const std::string& tag);

/// The subkey's literal, cut to `max_bytes`, with the owner's fingerprint in place of its tag.
std::string label_of(const Item& item, std::size_t max_bytes = std::string::npos);

Result<std::string> parse_fingerprint(std::string_view text);

}  // namespace hivekad::tools
