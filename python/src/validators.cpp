#include <limits>
#include <stdexcept>

#include "node.hpp"
#include "values.hpp"

namespace hivekad::python {
namespace {

Type to_type(Arg description);

std::vector<Type> to_types(Arg descriptions) {
  std::vector<Type> all;
  for (const Arg description : descriptions) all.push_back(to_type(description));
  return all;
}

/// `bound` converts one that is not None.
template <class T>
Type bounded(Type (*make)(T, T), Arg range, T (*bound)(Arg, const char*), T least, T most) {
  if (!range[0].is_none()) least = bound(range[0], "the least value");
  if (!range[1].is_none()) most = bound(range[1], "the greatest value");
  return make(least, most);
}

/// A description is a kind, and what that kind needs.
Type to_type(Arg description) {
  const std::string kind = to_text(description[0], "a kind");
  const nb::object parts = description[1];
  if (kind == "any") return types::any();
  if (kind == "none") return types::none();
  if (kind == "bool") return types::boolean();
  if (kind == "str") return types::text();
  if (kind == "bytes") return types::bytes();
  if (kind == "owned") return types::owned();
  if (kind == "int") {
    using Bounds = std::numeric_limits<std::int64_t>;
    if (parts.is_none()) return types::integer();
    return bounded<std::int64_t>(types::integer, parts, to_integer, Bounds::min(), Bounds::max());
  }
  if (kind == "float") {
    constexpr double kMost = std::numeric_limits<double>::infinity();
    if (parts.is_none()) return types::real();
    return bounded<double>(types::real, parts, to_real, -kMost, kMost);
  }
  if (kind == "list") return types::list(to_type(parts[0]));
  if (kind == "tuple") return types::tuple(to_types(parts));
  if (kind == "dict") return types::map(to_type(parts[0]), to_type(parts[1]));
  if (kind == "either") return to_type(parts[0]) | to_type(parts[1]);
  if (kind != "fields") throw std::logic_error("no type is called " + kind);
  std::vector<std::pair<std::string, Type>> members;
  for (const Arg member : parts)
    members.emplace_back(to_text(member[0], "a field"), to_type(member[1]));
  return types::fields(std::move(members));
}

/// From a prefix, whether other keys are allowed, and for each key its name, value and subkey.
RecordSchema to_schema(Arg description) {
  RecordSchema schema{.allow_other_keys = to_flag(description[1])};
  if (!description[0].is_none()) schema.prefix = to_text(description[0], "prefix");
  for (const Arg key : description[2]) {
    schema.keys.push_back({to_text(key[0], "a key's name"), to_type(key[1])});
    if (!key[2].is_none()) schema.keys.back().subkey = to_type(key[2]);
  }
  return schema;
}

}  // namespace

Validator to_validator(Arg validator) {
  if (PyCallable_Check(validator.ptr()) == 0) return to_schema(validator);
  return [function = keep(validator)](const Id& key, const Item& item) {
    bool is_valid = false;
    with_python(Place::loop, [&] {
      const nb::object record =
          named(item.is_removal ? "Removal" : "Record", bytes_of(key.bytes()),
                to_python(item.subkey), to_python(item.value), item.expiration,
                item.owner.empty() ? nb::none() : text_of(item.owner));
      is_valid = to_flag(invoke(function.get(), nb::make_tuple(record)));
    });
    return is_valid;
  };
}

void bind_validators(nb::module_& module) {
  nb::class_<SigningKey> key(module, "SigningKey");
  add(key, "owner_tag", [](const SigningKey& self, Arg prefix) {
    return to_python(self.owner_tag(to_bytes(prefix, "prefix")));
  });
  add(key, "fingerprint", [](const SigningKey& self) { return text_of(self.fingerprint()); });
  add(module, "generate_key", [] { return without_gil(&SigningKey::generate); });
  add(module, "load_key", [](Arg path) { return SigningKey::load(to_path(path, "path")).value(); });
}

}  // namespace hivekad::python
