#include <hivekad/record.hpp>

#include "dht/records/entry.hpp"
#include "dht/validators/tags.hpp"

namespace hivekad {

std::string_view to_string(Verdict verdict) {
  switch (verdict) {
    case Verdict::stored:
      return "stored";
    case Verdict::superseded:
      return "superseded";
    case Verdict::conflict:
      return "conflict";
    case Verdict::expired:
      return "expired";
    case Verdict::invalid:
      return "invalid";
    case Verdict::over_limit:
      return "over_limit";
    case Verdict::failed:
      return "failed";
    case Verdict::unexplained:
      break;
  }
  return "unexplained";
}

bool is_listed(std::span<const Record> records, std::size_t index, UnixTime now) {
  const Record& record = records[index];
  if (record.ends() <= now) return false;
  if (!record.is_plain()) return true;
  for (const Record& next : records.subspan(index + 1)) {
    if (next.key != record.key) break;
    if (dht::hides_plain_value(next, now)) return false;
  }
  return true;
}

std::string owner_tag_in(const Value& subkey) {
  const std::string field = subkey.to_msgpack();
  const auto tag = dht::find_tag(field, dht::kOwnerTag);
  return tag ? dht::make_tag(dht::kOwnerTag, tag->body) : "";
}

Result<> check_subkey(const Value& subkey) {
  const auto slot = dht::slot_of(subkey.to_msgpack());
  return slot ? Result<>() : Error{ErrorCode::invalid_argument, slot.error().message};
}

}  // namespace hivekad
