#include "dht/validators/validators.hpp"

#include <exception>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "dht/validators/tags.hpp"

namespace hivekad::dht {
namespace {

// A reason travels in a reply, once for each record of a batch.
constexpr std::size_t kMaxReasonBytes = 400;
constexpr std::size_t kPreviewBytes = 60;

Result<> check_type(std::string_view what, const std::string& msgpack, const Type& type) {
  const auto value = Value::from_msgpack(msgpack);
  if (!value) return value.error().within(what);
  if (type.accepts(*value)) return {};
  return fail(ErrorCode::refused, "{} must be {}, not {}", what, type.name,
              printable(value->to_literal(), kPreviewBytes));
}

bool is_map(std::string_view msgpack) {
  const auto head = static_cast<std::uint8_t>(msgpack.empty() ? 0 : msgpack[0]);
  return (head & 0xf0) == 0x80 || head == 0xde || head == 0xdf;
}

Result<> check_field(const RecordSchema::Field& field, const Record& record) {
  // A schema says what a key may hold, and it may always hold nothing.
  if (record.is_removal() && record.is_plain()) return {};
  if (record.is_plain() == field.subkey.has_value()) {
    return fail(ErrorCode::refused, "it takes {}", field.subkey ? "only subkeys" : "no subkeys");
  }
  if (field.subkey) {
    if (auto fits = check_type("the subkey", record.subkey, *field.subkey); !fits) return fits;
  } else if (is_map(record.value)) {
    // hivemind's schemas refuse it, since they could not tell it from a dictionary.
    return fail(ErrorCode::refused, "a plain value cannot be a map; use subkeys");
  }
  if (record.is_removal()) return {};
  return check_type("the value", without_signature(record), field.value);
}

}  // namespace

Result<Record> Validators::sign(std::span<const SigningKey> keys, Record record) {
  const auto owner = keys.empty() ? std::nullopt : find_tag(record.subkey, kOwnerTag);
  for (const SigningKey& key : keys) {
    if (owner && key.key_->openssh() == owner->body) return dht::sign(*key.key_, std::move(record));
  }
  return record;
}

void Validators::add(Validator validator) {
  if (!validator.schema_) return functions_.push_back(std::move(validator.check_));
  RecordSchema& schema = *validator.schema_;
  allow_other_keys_ = allow_other_keys_.value_or(false) || schema.allow_other_keys;
  for (RecordSchema::Field& field : schema.keys) {
    if (schema.prefix) field.name = *schema.prefix + "_" + field.name;
    const Id key = Id::of(field.name);
    fields_[key].push_back(std::move(field));
  }
}

Result<> Validators::check(const Record& record) {
  if (auto verified = verifier_.check(record); !verified) return verified;
  std::string reason;
  try {
    auto valid = check_schemas(record);
    if (valid) valid = check_functions(record);
    for (auto next = raw_.begin(); valid && next != raw_.end(); ++next) valid = (*next)(record);
    if (valid) return {};
    reason = valid.error().message;
  } catch (const std::exception& error) {
    reason = fmt::format("a validator threw: {}", error.what());
  } catch (...) {
    reason = "a validator threw";
  }
  return Error{ErrorCode::refused, printable(reason, kMaxReasonBytes)};
}

Result<> Validators::check_schemas(const Record& record) const {
  if (!allow_other_keys_) return {};
  const auto named = fields_.find(record.key);
  if (named == fields_.end()) {
    if (*allow_other_keys_) return {};
    return fail(ErrorCode::refused, "no schema has this key");
  }
  std::string reasons;
  for (const RecordSchema::Field& field : named->second) {
    const auto fits = check_field(field, record);
    if (fits) return {};
    reasons += (reasons.empty() ? "" : "; or ") + fits.error().message;
  }
  return fail(ErrorCode::refused, "key '{}': {}", named->second.front().name, reasons);
}

Result<> Validators::check_functions(const Record& record) const {
  if (functions_.empty()) return {};
  const Item item = to_item(record);
  for (const auto& function : functions_) {
    if (auto valid = function(record.key, item); !valid) return valid;
  }
  return {};
}

}  // namespace hivekad::dht
