#include "dht/records/entry.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::dht {

Verdict Entry::merge(Record record, Arrival arrival) {
  Rivals rivals{.floor = plain_ ? plain_->expiration : kNever};
  if (record.is_plain()) {
    if (plain_) rivals.in_slot = &*plain_;
    for (const auto& [slot, held] : subkeys_) {
      if (has_owner(held.subkey)) continue;
      rivals.latest_subkey = std::max(rivals.latest_subkey, held.expiration);
    }
    const Ruling ruling = judge(record, rivals, arrival);
    if (ruling == Ruling::take) {
      std::erase_if(subkeys_, [&](const auto& held) {
        return is_under_floor(held.second, record.expiration);
      });
      plain_ = std::move(record);
    }
    return verdict_of(ruling);
  }

  auto slot = slot_of(record.subkey);
  if (!slot) return Verdict::invalid;
  const auto place = subkeys_.lower_bound(*slot);
  if (place != subkeys_.end() && place->first == *slot) rivals.in_slot = &place->second;
  const Ruling ruling = judge(record, rivals, arrival);
  if (ruling == Ruling::take) subkeys_.insert_or_assign(place, std::move(*slot), std::move(record));
  return verdict_of(ruling);
}

void Entry::drop_expired(UnixTime now) {
  if (plain_ && plain_->expiration <= now) plain_.reset();
  std::erase_if(subkeys_, [&](const auto& held) { return held.second.expiration <= now; });
}

UnixTime Entry::expiration() const {
  if (!is_dictionary()) return plain_ ? plain_->expiration : kNever;
  UnixTime latest = kNever;
  for (const auto& [slot, held] : subkeys_) latest = std::max(latest, held.expiration);
  return latest;
}

UnixTime Entry::first_expiration() const {
  UnixTime first = plain_ ? plain_->expiration : -kNever;
  for (const auto& [slot, held] : subkeys_) first = std::min(first, held.expiration);
  return first;
}

const Record* Entry::find(std::string_view subkey) const {
  if (subkey == kNoSubkey) return plain_ ? &*plain_ : nullptr;
  const auto slot = slot_of(subkey);
  const auto held = slot ? subkeys_.find(*slot) : subkeys_.end();
  return held == subkeys_.end() ? nullptr : &held->second;
}

bool Entry::contains(const Record& record) const {
  const Record* held = find(record.subkey);
  return held != nullptr && *held == record;
}

std::vector<Record> Entry::records() const& {
  return Entry(*this).records();
}

std::vector<Record> Entry::records() && {
  std::vector<Record> records;
  records.reserve(subkeys_.size() + 1);
  if (plain_) records.push_back(std::move(*plain_));
  for (auto& [slot, held] : subkeys_) records.push_back(std::move(held));
  return records;
}

}  // namespace hivekad::dht
