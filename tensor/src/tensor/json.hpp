#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "tensor/input_file.hpp"

namespace hivekad::tensor {

using Json = nlohmann::json;

inline Result<Json> parse_json(std::string_view text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    // It starts with the library's own code: "[json.exception.parse_error.101] ".
    const std::string_view message = error.what();
    return bad_input("bad JSON: {}", printable(message.substr(message.find(' ') + 1), 200));
  }
}

/// The field of that name, if it is a list of whole numbers from 0 up.
inline std::optional<std::vector<std::int64_t>> sizes_in(const Json& object, const char* name) {
  const auto list = object.find(name);
  if (list == object.end() || !list->is_array()) return std::nullopt;
  std::vector<std::int64_t> sizes;
  for (const Json& item : *list) {
    if (!item.is_number_unsigned() || !std::in_range<std::int64_t>(item.get<std::uint64_t>())) {
      return std::nullopt;
    }
    sizes.push_back(item.get<std::int64_t>());
  }
  return sizes;
}

/// The field of that name, if it is text.
inline const std::string* text_in(const Json& object, const char* name) {
  const auto text = object.find(name);
  return text == object.end() ? nullptr : text->get_ptr<const std::string*>();
}

}  // namespace hivekad::tensor
