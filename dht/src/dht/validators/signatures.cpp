#include "dht/validators/signatures.hpp"

#include <optional>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/validators.hpp>

#include "dht/validators/tags.hpp"
#include "dht/wire/records.hpp"

namespace hivekad {

SigningKey SigningKey::generate() {
  return SigningKey(std::make_shared<OwnerKey>(OwnerKey::generate()));
}

Result<SigningKey> SigningKey::load(const std::filesystem::path& path) {
  auto key = OwnerKey::load(path);
  if (!key) return key.error();
  return SigningKey(std::make_shared<OwnerKey>(std::move(*key)));
}

Value SigningKey::owner_tag(std::string_view prefix) const {
  return Bytes(std::string(prefix) + dht::make_tag(dht::kOwnerTag, key_->openssh()));
}

std::string SigningKey::fingerprint() const {
  return fingerprint_of(key_->openssh());
}

const std::string& SigningKey::public_key() const {
  return key_->openssh();
}

std::string SigningKey::sign(std::string_view message) const {
  return key_->sign(message);
}

namespace dht {
namespace {

/// A few MB. Beyond it, each new key takes the place of another.
constexpr std::size_t kMaxCachedKeys = 1024;

}  // namespace

Result<Record> sign(const OwnerKey& key, Record record) {
  const std::size_t unsigned_size = record.value.size();
  auto cutoff = std::exchange(record.cutoff, std::nullopt);
  const std::string signature = key.sign(encode_record(record));
  if (cutoff) {
    record.cutoff = Cutoff{cutoff->time};
    record.cutoff->signature = key.sign(encode_record(record));
  }
  record.value += make_tag(kSignatureTag, signature);
  const auto first = find_tag(record.value, kSignatureTag);
  if (first && first->before.size() == unsigned_size) return record;
  return fail(ErrorCode::invalid_argument,
              "a signed value cannot contain \"{}\", which holders take for its signature",
              kSignatureTag);
}

Result<> Verifier::check(const Record& record) {
  const auto owner = find_tag(record.subkey, kOwnerTag);
  if (!owner) return {};
  for (auto next = owner; next; next = find_tag(next->after, kOwnerTag)) {
    if (next->body != owner->body) return fail(ErrorCode::refused, "the subkey has two owners");
  }
  const auto key = key_for(owner->body);
  if (!key) return fail(ErrorCode::refused, "bad owner tag in the subkey: {}", key.error().message);

  const auto refusal = [&](std::string_view why) {
    return fail(ErrorCode::refused, "the subkey belongs to {}, and {}", fingerprint_of(owner->body),
                why);
  };
  const auto signature = find_tag(record.value, kSignatureTag);
  if (!signature) {
    return refusal(record.is_removal() ? "only that key can remove it" : "the value is not signed");
  }
  if (find_tag(signature->after, kSignatureTag)) return refusal("the value has two signatures");
  Record bare{record.key, record.subkey, without_signature(record), record.expiration};
  if (!key->verify(encode_record(bare), signature->body)) return refusal("the signature is wrong");
  if (!record.cutoff) return {};
  bare.cutoff = Cutoff{record.cutoff->time};
  if (key->verify(encode_record(bare), record.cutoff->signature)) return {};
  return refusal("the signature of its cutoff is wrong");
}

Result<OwnerKey> Verifier::key_for(std::string_view openssh) {
  const auto place = keys_.lower_bound(openssh);
  if (place != keys_.end() && place->first == openssh) return place->second;
  auto key = OwnerKey::from_openssh(openssh);
  if (!key) return key;
  // Keys are random, so the newcomer's neighbour is a random victim.
  if (keys_.size() == kMaxCachedKeys) keys_.erase(place != keys_.end() ? place : keys_.begin());
  keys_.emplace(openssh, *key);
  return key;
}

}  // namespace dht
}  // namespace hivekad
