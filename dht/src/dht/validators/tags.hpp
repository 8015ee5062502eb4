#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <hivekad/item.hpp>
#include <hivekad/record.hpp>

// hivemind marks owners and signatures with tags inside a record's msgpack fields.

namespace hivekad::dht {

inline constexpr std::string_view kOwnerTag = "[owner:";
inline constexpr std::string_view kSignatureTag = "[signature:";

/// Views into the bytes that were searched.
struct Tag {
  std::string_view before;
  std::string_view body;
  std::string_view after;
};

/// The first match of hivemind's pattern: the opener, then the fewest bytes, at least one and none
/// a newline, that reach a "]".
std::optional<Tag> find_tag(std::string_view bytes, std::string_view opener);

std::string make_tag(std::string_view opener, std::string_view body);

/// The value's msgpack. Only a record with an owner has a signature: in any other, such text is
/// data.
std::string without_signature(const Record& record);

}  // namespace hivekad::dht
