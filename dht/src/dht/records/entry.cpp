#include "dht/records/entry.hpp"

#include <algorithm>
#include <utility>

namespace hivekad::dht {
namespace {

/// A predicate for the records that keep_visible() removes.
auto hidden_among(const std::vector<Record>& records, UnixTime now) {
  const bool is_dictionary = std::ranges::any_of(
      records, [&](const Record& record) { return hides_plain_value(record, now); });
  return [is_dictionary, now](const Record& record) {
    return record.ends() <= now || (is_dictionary && record.is_plain());
  };
}

}  // namespace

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

UnixTime Entry::next_end(UnixTime now) const {
  const auto end_of = [&](const Record& record) {
    return record.ends() > now ? record.ends() : record.expiration;
  };
  UnixTime first = plain_ ? end_of(*plain_) : -kNever;
  for (const auto& [slot, held] : subkeys_) first = std::min(first, end_of(held));
  return first;
}

std::size_t Entry::live_subkeys(UnixTime now) const {
  return std::ranges::count_if(subkeys_,
                               [&](const auto& held) { return held.second.ends() > now; });
}

std::vector<const Record*> Entry::rivals_of(const Record& record) const {
  std::vector<const Record*> rivals;
  const auto consider = [&](const Record& held, const Rivals& role) {
    if (verdict_of(judge(record, role, Arrival::write)) != Verdict::stored) rivals.push_back(&held);
  };
  if (const Record* held = find(record.subkey)) consider(*held, {.in_slot = held});
  if (!record.is_plain()) {
    if (plain_) consider(*plain_, {.floor = plain_->expiration});
    return rivals;
  }
  for (const auto& [slot, held] : subkeys_) {
    if (!has_owner(held.subkey)) consider(held, {.latest_subkey = held.expiration});
  }
  return rivals;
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

bool hides_plain_value(const Record& record, UnixTime now) {
  return !record.is_plain() && (record.ends() > now || !has_owner(record.subkey));
}

void keep_visible(std::vector<Record>& records, UnixTime now) {
  std::erase_if(records, hidden_among(records, now));
}

bool is_visible(const std::vector<Record>& records, UnixTime now) {
  return !std::ranges::all_of(records, hidden_among(records, now));
}

}  // namespace hivekad::dht
