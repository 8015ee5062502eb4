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

std::map<std::string, Record> visible_by_subkey(Entry entry) {
  std::vector<Record> records = std::move(entry).records();
  std::map<std::string, Record> by_subkey;
  for (Record& record : visible(std::span(records))) by_subkey[record.subkey] = std::move(record);
  return by_subkey;
}

}  // namespace

void View::merge(Record record) {
  const Record* old = entry_.find(record.subkey);
  if (old != nullptr && *old == record) return;
  digest_.reset();
  if (!is_begun_) {
    entry_.merge(std::move(record));
  } else if (entry_.empty() || record.is_plain() != entry_.is_dictionary()) {
    const Kind kind = kind_of(old, record);
    if (entry_.merge(record) == Verdict::stored) note(kind, std::move(record));
  } else {
    Entry before = entry_;
    entry_.merge(std::move(record));
    note_differences_from(std::move(before));
  }
}

void View::drop_expired(UnixTime now) {
  if (entry_.first_expiration() > now) return;
  digest_.reset();
  Entry before = is_begun_ ? entry_ : Entry();
  entry_.drop_expired(now);
  if (is_begun_) note_differences_from(std::move(before));
}

std::uint64_t View::digest() {
  if (!digest_) digest_ = digest_of(entry_.records());
  return *digest_;
}

std::vector<Change> View::take() {
  std::vector<Change> changes;
  if (!std::exchange(is_begun_, true)) {
    const std::vector<Record> records = entry_.records();
    changes.reserve(records.size());
    for (const Record& record : visible(std::span(records))) {
      changes.push_back({Kind::added, to_item(record)});
    }
  }
  for (const auto& [kind, record] : std::exchange(pending_, {})) {
    changes.push_back({kind, to_item(record)});
  }
  pending_bytes_ = coalesced_bytes_ = 0;
  return changes;
}

void View::note_differences_from(Entry before) {
  const auto old = visible_by_subkey(std::move(before));
  const auto present = visible_by_subkey(entry_);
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
