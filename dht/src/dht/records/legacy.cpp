#include "dht/records/legacy.hpp"

#include <algorithm>
#include <utility>

#include "dht/records/outrank.hpp"

namespace hivekad::dht::legacy {
namespace {

/// A stock holder passes its copies on as if it had just written them. A copy of what was removed
/// expires a few float steps before the removal, which tells it from a new record.
constexpr double kSecondsWithinWhichItIsACopy = 0.01;

}  // namespace

void show(Page& page, UnixTime now) {
  auto& records = page.records;
  if (std::ranges::none_of(records,
                           [](const Record& record) { return record.cutoff.has_value(); })) {
    return;
  }
  Record last = records.back();
  keep_visible(records, now);
  if (page.more && records.empty()) {
    // The reader goes on after the last record that it got.
    hand_on(last, now);
    return records.push_back(std::move(last));
  }
  for (Record& record : records) {
    // A signature covers the expiration.
    if (!has_owner(record.subkey)) record.expiration = record.ends();
    record.cutoff.reset();
  }
}

void hand_on(Record& record, UnixTime now) {
  // A stock reader gives up on a whole dictionary for one bad signature.
  if (record.cutoff && record.ends() <= now && !has_owner(record.subkey)) record.value = kNone;
  record.cutoff.reset();
}

std::optional<Record> rewritten(const Record& record, const Entry& held) {
  const auto obstacle = has_owner(record.subkey) ? std::nullopt : obstacle_to(record, held);
  if (!obstacle || !obstacle->yields_to(record) ||
      obstacle->expiration - record.expiration < kSecondsWithinWhichItIsACopy) {
    return std::nullopt;
  }
  return outranking(record, obstacle->expiration);
}

}  // namespace hivekad::dht::legacy
