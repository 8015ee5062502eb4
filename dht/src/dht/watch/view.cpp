#include "dht/watch/view.hpp"

#include <map>
#include <string>
#include <utility>

#include "dht/messages.hpp"
#include "dht/validators/tags.hpp"
#include "dht/wire/records.hpp"

namespace hivekad::dht {
namespace {

using Kind = Change::Kind;

/// A reader that is less than this behind sees every change.
constexpr std::size_t kBacklogBytes = 4 << 20;

Kind kind_of(const Record* before, const Record& after) {
  if (before == nullptr) return Kind::added;
  // A signature covers the expiration, so it changes with each renewal.
  return without_signature(*before) == without_signature(after) ? Kind::renewed : Kind::replaced;
}

/// Nothing if the two cancel out.
std::optional<Kind> in_one_step(std::optional<Kind> first, Kind second) {
  if (!first) return second;
  if (second == Kind::gone) return first == Kind::added ? std::nullopt : std::optional(second);
  if (first == Kind::added || (first == Kind::renewed && second == Kind::renewed)) return first;
  return Kind::replaced;
}

std::map<std::string, Record> visible_by_subkey(Entry entry, UnixTime now) {
  std::vector<Record> records = std::move(entry).records();
  keep_visible(records, now);
  std::map<std::string, Record> by_subkey;
  for (Record& record : records) by_subkey[record.subkey] = std::move(record);
  return by_subkey;
}

}  // namespace

void View::merge(Record record, UnixTime now) {
  const Record* old = entry_.find(record.subkey);
  if (old != nullptr && *old == record) return;
  digest_.reset();
  // A value that has ended since the last look at the clock must not be told as new.
  if (record.ends() > now_ && record.ends() <= now) drop_expired(now);
  old = entry_.find(record.subkey);
  const bool was_live = old != nullptr && old->ends() > now_;
  const bool is_live = record.ends() > now_;
  next_end_ = std::min(next_end_, is_live ? record.ends() : record.expiration);

  // Most records change their own slot and no other, which spares a walk over the whole key.
  const Record* plain = entry_.find(kNoSubkey);
  const bool stays_in_slot = record.is_plain() ? !entry_.is_dictionary()
                                               : plain == nullptr || plain->ends() <= now_ ||
                                                     live_subkeys_ > (is_live ? 0U : 1U);
  if (!stays_in_slot) {
    Entry before = is_begun_ ? entry_ : Entry();
    entry_.merge(std::move(record));
    return note_differences_from(std::move(before), now_);
  }
  std::optional<Pending> change;
  if (is_begun_ && is_live) change = {kind_of(was_live ? old : nullptr, record), record};
  if (is_begun_ && was_live && !is_live) change = {Kind::gone, *old};
  const bool is_subkey = !record.is_plain();
  if (entry_.merge(std::move(record)) != Verdict::stored) return;
  if (is_subkey) live_subkeys_ = live_subkeys_ + (is_live ? 1 : 0) - (was_live ? 1 : 0);
  if (change) note(change->kind, std::move(change->record));
}

void View::drop_expired(UnixTime now) {
  if (next_end_ > now) {
    now_ = std::max(now_, now);
    return;
  }
  digest_.reset();
  Entry before = is_begun_ ? entry_ : Entry();
  entry_.drop_expired(now);
  next_end_ = entry_.next_end(now);
  note_differences_from(std::move(before), std::exchange(now_, now));
}

std::uint64_t View::digest() {
  if (!digest_) digest_ = digest_of(entry_.records());
  return *digest_;
}

std::vector<Change> View::take() {
  std::vector<Change> changes;
  if (!std::exchange(is_begun_, true)) {
    std::vector<Record> records = entry_.records();
    keep_visible(records, now_);
    changes.reserve(records.size());
    for (const Record& record : records) changes.push_back({Kind::added, to_item(record)});
  }
  for (const auto& [kind, record] : std::exchange(pending_, {})) {
    changes.push_back({kind, to_item(record)});
  }
  pending_bytes_ = coalesced_bytes_ = 0;
  return changes;
}

void View::note_differences_from(Entry before, UnixTime then) {
  live_subkeys_ = entry_.live_subkeys(now_);
  if (!is_begun_) return;
  const auto old = visible_by_subkey(std::move(before), then);
  const auto present = visible_by_subkey(entry_, now_);
  for (const auto& [subkey, record] : old) {
    if (!present.contains(subkey)) note(Kind::gone, record);
  }
  for (const auto& [subkey, record] : present) {
    const auto found = old.find(subkey);
    const Record* was = found == old.end() ? nullptr : &found->second;
    if (was == nullptr || *was != record) note(kind_of(was, record), record);
  }
}

void View::note(Kind kind, Record record) {
  pending_bytes_ += size_of(record);
  pending_.push_back({kind, std::move(record)});
  if (pending_bytes_ > 2 * coalesced_bytes_ + kBacklogBytes) coalesce();
}

void View::coalesce() {
  struct Sum {
    std::optional<Kind> kind;
    std::size_t last = 0;
  };
  std::map<std::string, Sum> sums;
  std::vector<const Sum*> sum_of;
  sum_of.reserve(pending_.size());
  for (const auto& [kind, record] : pending_) {
    Sum& sum = sums[record.is_plain() ? "" : slot_of(record.subkey).value()];
    sum = {in_one_step(sum.kind, kind), sum_of.size()};
    sum_of.push_back(&sum);
  }
  std::vector<Pending> kept;
  pending_bytes_ = 0;
  for (std::size_t i = 0; i < pending_.size(); ++i) {
    const auto& [kind, last] = *sum_of[i];
    if (last != i || !kind) continue;
    pending_bytes_ += size_of(pending_[i].record);
    kept.push_back({*kind, std::move(pending_[i].record)});
  }
  pending_ = std::move(kept);
  coalesced_bytes_ = pending_bytes_;
}

}  // namespace hivekad::dht
