#include "models/offers/release.hpp"

#include <algorithm>
#include <cctype>

#include <hivekad/errors.hpp>

#include "core/owner_key.hpp"
#include "models/content/manifest.hpp"
#include "service/shapes.hpp"

namespace hivekad::models {
namespace {

constexpr std::size_t kMaxNameBytes = 128;
constexpr std::string_view kPunctuation = "._-/+:";
/// From this length on, hex digits are taken for a hash, which may have been cut short.
constexpr std::size_t kShortestHash = 16;

List fields_of(const ModelInfo& model) {
  return {model.name,        model.version, model.digest,
          model.schema_hash, model.bytes,   model.file_bytes};
}

std::string signed_text_of(const ModelInfo& model) {
  return "hivekad model release\n" + Value(fields_of(model)).to_msgpack();
}

std::optional<std::uint64_t> count_in(const Value& value) {
  if (const auto* large = value.get_if<std::uint64_t>()) return *large;
  const auto* number = value.get_if<std::int64_t>();
  if (number == nullptr || *number < 0) return std::nullopt;
  return *number;
}

std::optional<ModelInfo> model_in(const Value& value) {
  const auto fields = service::shaped<std::string, Value, Bytes, Bytes, Value, Value>(value);
  if (!fields) return std::nullopt;
  const auto& [name, number, digest, schema_hash, elements, files] = *fields;
  const auto version = count_in(number);
  const auto bytes = count_in(elements);
  const auto file_bytes = count_in(files);
  if (!version || !bytes || !file_bytes || digest.size() != kHashBytes) return std::nullopt;
  if (!schema_hash.empty() && schema_hash.size() != kSchemaHashBytes) return std::nullopt;
  return ModelInfo{schema_hash, *version, digest, *bytes, *file_bytes, name};
}

}  // namespace

Release Release::sign(ModelInfo model, const SigningKey& owner) {
  model.owner = owner.fingerprint();
  return {model, owner.public_key(), owner.sign(signed_text_of(model))};
}

std::optional<Release> Release::parse(const Value& value) {
  const auto fields = service::shaped<Value, std::string, std::string>(value);
  if (!fields) return std::nullopt;
  const auto& [said, public_key, signature] = *fields;
  auto model = model_in(said);
  if (!model) return std::nullopt;
  if (model->name.empty()) return Release{*model};
  const auto owner = OwnerKey::from_openssh(public_key);
  if (!check_name(model->name) || !owner || !owner->verify(signed_text_of(*model), signature)) {
    return std::nullopt;
  }
  model->owner = fingerprint_of(public_key);
  return Release{*model, public_key, signature};
}

Value Release::to_value() const {
  return List{fields_of(model), public_key, signature};
}

Result<> check_name(std::string_view name) {
  // Only ASCII, so that no two names look the same.
  const auto is_plain = [](unsigned char c) {
    return c < 0x80 && (std::isalnum(c) != 0 || std::ranges::count(kPunctuation, c) > 0);
  };
  if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, is_plain)) {
    return fail(ErrorCode::invalid_argument,
                "{} is no model's name, which has 1 to {} letters, digits and {}",
                service::quote(name), kMaxNameBytes, kPunctuation);
  }
  if (!looks_like_hash(name)) return {};
  return fail(ErrorCode::invalid_argument, "the name {} would be taken for a hash",
              service::quote(name));
}

bool looks_like_hash(std::string_view text) {
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  return text.size() >= kShortestHash &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isxdigit(c) != 0; });
}

std::string full_name_of(const ModelInfo& model) {
  return model.name.empty() ? "" : model.name + '@' + model.owner;
}

}  // namespace hivekad::models
