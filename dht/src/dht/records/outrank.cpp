#include "dht/records/outrank.hpp"

#include <algorithm>
#include <cmath>

#include "dht/validators/tags.hpp"

namespace hivekad::dht {

std::optional<Obstacle> obstacle_to(const Record& record, const Entry& held) {
  const auto rivals = held.rivals_of(record);
  if (rivals.empty()) return std::nullopt;
  const Record* in_slot = held.find(record.subkey);
  Obstacle obstacle;
  for (const Record* rival : rivals) {
    obstacle.expiration = std::max(obstacle.expiration, rival->expiration);
    // A subkey that once got past the floor has replaced the plain value.
    if (rival->is_plain() && in_slot != nullptr && in_slot != rival && in_slot->cutoff) continue;
    obstacle.ends = std::max(obstacle.ends, rival->ends());
  }
  return obstacle;
}

Record outranking(Record record, UnixTime expiration) {
  if (has_owner(record.subkey)) record.value = without_signature(record);
  record.cutoff = Cutoff{record.ends()};
  record.expiration = std::nextafter(expiration, -kNever);
  return record;
}

Record removal_of(const Record& record) {
  return outranking({record.key, record.subkey, std::string(kNone), 0}, record.expiration);
}

}  // namespace hivekad::dht
