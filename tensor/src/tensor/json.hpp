#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

#include <hivekad/text.hpp>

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
    // Some writers spell 768 as 768.0.
    const double number = item.is_number() ? item.get<double>() : -1;
    if (number < 0 || number >= 0x1p63 || number != std::trunc(number)) return std::nullopt;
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
