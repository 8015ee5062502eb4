#include "dht/validators/tags.hpp"

#include "core/owner_key.hpp"

namespace hivekad::dht {
namespace {

Value decoded(const std::string& msgpack) {
  auto value = Value::from_msgpack(msgpack);
  return value ? std::move(*value) : Value(Bytes(msgpack));
}

}  // namespace

std::optional<Tag> find_tag(std::string_view bytes, std::string_view opener) {
  for (auto start = bytes.find(opener); start != bytes.npos;) {
    const std::size_t body = start + opener.size();
    const auto end =
        bytes.substr(body).starts_with('\n') ? body : bytes.find_first_of("]\n", body + 1);
    if (end == bytes.npos) break;
    if (bytes[end] == ']') {
      return Tag{bytes.substr(0, start), bytes.substr(body, end - body), bytes.substr(end + 1)};
    }
    // Any opener before that newline fails there too, and skipping them keeps this linear.
    start = bytes.find(opener, end);
  }
  return std::nullopt;
}

std::string make_tag(std::string_view opener, std::string_view body) {
  return std::string(opener).append(body).append("]");
}

std::string without_signature(const Record& record) {
  if (!find_tag(record.subkey, kOwnerTag)) return record.value;
  const auto signature = find_tag(record.value, kSignatureTag);
  return signature ? std::string(signature->before).append(signature->after) : record.value;
}

}  // namespace hivekad::dht

namespace hivekad {

Item to_item(const Record& record) {
  using namespace dht;
  const auto owner = find_tag(record.subkey, kOwnerTag);
  return {decoded(record.subkey),
          owner ? decoded(without_signature(record)) : decoded(record.value),
          record.is_removal() ? record.expiration : record.ends(),
          owner ? fingerprint_of(owner->body) : "", record.is_removal()};
}

}  // namespace hivekad
