#include <algorithm>

#include <hivekad/errors.hpp>
#include <hivekad/id.hpp>
#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

#include "core/crypto.hpp"

namespace hivekad {

Id Id::of(const Value& key) {
  const auto* bytes = key.get_if<Bytes>();
  return {bytes != nullptr ? sha1(bytes->str()) : sha1(key.to_msgpack())};
}

Id Id::random() {
  Id id;
  fill_random(id.octets);
  return id;
}

Result<Id> Id::from_bytes(std::string_view bytes) {
  if (bytes.size() != kSize) {
    return fail(ErrorCode::invalid_argument, "an id has {} bytes ({} hex digits), not {}", kSize,
                2 * kSize, bytes.size());
  }
  Id id;
  std::ranges::copy(bytes, id.octets.begin());
  return id;
}

Result<Id> Id::from_hex(std::string_view hex) {
  const auto bytes = Bytes::from_hex(hex);
  if (!bytes) return bytes.error();
  return from_bytes(bytes->str());
}

std::string Id::hex() const {
  return to_hex(bytes());
}

}  // namespace hivekad
