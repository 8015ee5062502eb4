#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_set>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <hivekad/value.hpp>

namespace hivekad {
namespace {

using Json = nlohmann::ordered_json;

Json convert(const Value& value);

Json tagged(const char* tag, Json content) {
  Json object = Json::object();
  object[tag] = std::move(content);
  return object;
}

Json array_of(const std::vector<Value>& items) {
  Json array = Json::array();
  for (const Value& item : items) array.push_back(convert(item));
  return array;
}

/// Whether the keys are distinct texts, none of which could be taken for a tag.
bool fits_an_object(const Map& map) {
  std::unordered_set<std::string_view> seen;
  return std::ranges::all_of(map, [&](const std::pair<Value, Value>& entry) {
    const auto* key = entry.first.get_if<std::string>();
    return key != nullptr && !key->starts_with('$') && seen.insert(*key).second;
  });
}

struct Converter {
  Json operator()(const auto& scalar) const { return scalar; }

  Json operator()(double number) const {
    if (std::isfinite(number)) return number;
    Json object = tagged("$float", Value(number).to_literal());
    const auto bits = std::bit_cast<std::uint64_t>(number);
    constexpr std::uint64_t kUsualNan = 0x7ff8'0000'0000'0000;
    if (std::isnan(number) && bits != kUsualNan) object["bits"] = fmt::format("{:016x}", bits);
    return object;
  }

  Json operator()(const Bytes& bytes) const { return tagged("$bytes", bytes.hex()); }
  Json operator()(const List& list) const { return array_of(list); }
  Json operator()(const Tuple& tuple) const { return tagged("$tuple", array_of(tuple)); }

  Json operator()(const Map& map) const {
    if (fits_an_object(map)) {
      // Appended to the underlying vector, since inserting by key takes quadratic time.
      Json::object_t members;
      members.reserve(map.size());
      for (const auto& [key, value] : map)
        members.emplace_back(key.as<std::string>(), convert(value));
      return members;
    }
    Json pairs = Json::array();
    for (const auto& [key, value] : map) {
      Json& pair = pairs.emplace_back();
      pair.push_back(convert(key));
      pair.push_back(convert(value));
    }
    return tagged("$map", std::move(pairs));
  }

  Json operator()(const Extension& extension) const {
    Json object = tagged("$ext", extension.type);
    object["data"] = extension.data.hex();
    return object;
  }
};

Json convert(const Value& value) {
  return std::visit(Converter(), value.data());
}

}  // namespace

std::string to_json(const Value& value) {
  return convert(value).dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace hivekad
