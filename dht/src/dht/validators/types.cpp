// The types of a RecordSchema. Their names are Python's.

#include <algorithm>

#include <fmt/format.h>

#include <hivekad/validators.hpp>

#include "dht/records/merge.hpp"

namespace hivekad {

Type operator|(Type a, Type b) {
  return {a.name + " | " + b.name, [a = std::move(a.accepts), b = std::move(b.accepts)](
                                       const Value& value) { return a(value) || b(value); }};
}

namespace types {
namespace {

/// The values that hold a T that passes the test.
template <class T, class Test>
Type holding(std::string name, Test test) {
  return {std::move(name), [test = std::move(test)](const Value& value) {
            const T* content = value.get_if<T>();
            return content != nullptr && test(*content);
          }};
}

template <class T>
Type every(std::string name) {
  return holding<T>(std::move(name), [](const T&) { return true; });
}

template <class T>
Type within(std::string_view name, T least, T most) {
  return holding<T>(most >= std::numeric_limits<T>::max()
                        ? fmt::format("{} >= {}", name, least)
                        : fmt::format("{} from {} to {}", name, least, most),
                    [=](T number) { return least <= number && number <= most; });
}

}  // namespace

Type any() {
  return {"anything", [](const Value&) { return true; }};
}

Type none() {
  return every<std::nullptr_t>("None");
}

Type boolean() {
  return every<bool>("bool");
}

Type integer() {
  return {"int", (every<std::int64_t>("") | every<std::uint64_t>("")).accepts};
}

Type integer(std::int64_t least, std::int64_t most) {
  Type type = within("int", least, most);
  if (most < std::numeric_limits<std::int64_t>::max()) return type;
  return {type.name, (type | every<std::uint64_t>("")).accepts};
}

Type real() {
  return every<double>("float");
}

Type real(double least, double most) {
  return within("float", least, most);
}

Type text() {
  return every<std::string>("str");
}

Type bytes() {
  return every<Bytes>("bytes");
}

Type owned() {
  return holding<Bytes>("bytes with an owner's tag",
                        [](const Bytes& content) { return dht::has_owner(content.str()); });
}

Type list(Type item) {
  return holding<List>(fmt::format("list[{}]", item.name),
                       [accepts = std::move(item.accepts)](const List& items) {
                         return std::ranges::all_of(items, std::cref(accepts));
                       });
}

Type tuple(std::vector<Type> items) {
  std::string names;
  for (const Type& item : items) names += (names.empty() ? "" : ", ") + item.name;
  return holding<Tuple>(
      fmt::format("tuple[{}]", names), [items = std::move(items)](const Tuple& given) {
        return std::ranges::equal(
            items, given, [](const Type& type, const Value& item) { return type.accepts(item); });
      });
}

Type map(Type key, Type value) {
  std::string name = fmt::format("dict[{}, {}]", key.name, value.name);
  return holding<Map>(std::move(name),
                      [key = std::move(key), value = std::move(value)](const Map& given) {
                        return std::ranges::all_of(given, [&](const auto& member) {
                          return key.accepts(member.first) && value.accepts(member.second);
                        });
                      });
}

Type fields(std::vector<std::pair<std::string, Type>> members) {
  std::string names;
  for (const auto& [name, type] : members) {
    names += fmt::format("{}'{}': {}", names.empty() ? "" : ", ", name, type.name);
  }
  return holding<Map>("{" + names + "}", [members = std::move(members)](const Map& given) {
    return given.size() == members.size() && std::ranges::all_of(members, [&](const auto& member) {
             const Value* value = given.find(member.first);
             return value != nullptr && member.second.accepts(*value);
           });
  });
}

}  // namespace types
}  // namespace hivekad
