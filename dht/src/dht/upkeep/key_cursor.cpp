#include "dht/upkeep/key_cursor.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

namespace hivekad::dht {
namespace {

/// Past these, looking at every key is as cheap as telling which ones are affected.
constexpr std::size_t kMaxPlaces = 64;
constexpr std::size_t kMaxKeys = 1 << 16;

/// The next id, or nothing after the last.
std::optional<Id> successor(Id id) {
  for (std::size_t i = Id::kSize; i-- > 0;) {
    if (++id.octets[i] != 0) return id;
  }
  return std::nullopt;
}

}  // namespace

void KeySelection::add_place(const Id& place) {
  if (places.size() == kMaxPlaces) everywhere = true;
  if (!everywhere && std::ranges::count(places, place) == 0) places.push_back(place);
}

void KeySelection::add_key(const Id& key) {
  if (keys.size() == kMaxKeys) everywhere = true;
  if (!everywhere) keys.insert(key);
}

void KeySelection::add(const KeySelection& other) {
  everywhere = everywhere || other.everywhere;
  for (const Id& place : other.places) add_place(place);
  for (const Id& key : other.keys) add_key(key);
}

KeyCursor::KeyCursor(const Context& context, const Contacts& contacts, LocalStore& store,
                     KeySelection selection)
    : context_(context), contacts_(contacts), store_(store), selection_(std::move(selection)) {
  std::vector<Range> ranges;
  if (selection_.everywhere) {
    ranges.emplace_back();
    selection_.keys.clear();
  }
  for (const Id& place : selection_.places) ranges.push_back(reach_of(place));
  // Two such ranges are either apart, or one is inside the other.
  std::ranges::sort(ranges, {}, &Range::bits);
  for (const Range& range : ranges) {
    const bool is_covered = std::ranges::any_of(ranges_, [&](const Range& wider) {
      return shared_bits(wider.first, range.first) >= wider.bits;
    });
    if (!is_covered) ranges_.push_back(range);
  }
}

std::vector<Id> KeyCursor::next() {
  if (std::set<Id>& named = selection_.keys; !named.empty()) {
    const auto end =
        std::next(named.begin(), static_cast<long>(std::min(named.size(), kBatchKeys)));
    std::vector<Id> keys(named.begin(), end);
    named.erase(named.begin(), end);
    return keys;
  }

  Range& range = ranges_.back();
  auto listed = store_.keys(range.first, kBatchKeys);
  has_failed_ = has_failed_ || !listed;
  std::vector<Id> keys = listed ? std::move(*listed) : std::vector<Id>();
  const auto is_outside = [&](const Id& key) { return shared_bits(key, range.first) < range.bits; };
  std::erase_if(keys, is_outside);

  const auto next = keys.size() == kBatchKeys ? successor(keys.back()) : std::nullopt;
  if (next && !is_outside(*next)) {
    range.first = *next;
  } else {
    ranges_.pop_back();
  }
  std::erase_if(keys, [&](const Id& key) { return !is_selected(key); });
  return keys;
}

/// A key that first differs from `place` at some bit is nearer to every node that does so too. If
/// there are enough of those, a node at `place` is not among its holders.
KeyCursor::Range KeyCursor::reach_of(const Id& place) const {
  std::array<std::size_t, kBits<Id> + 1> nodes_parting_at{};
  ++nodes_parting_at[shared_bits(place, context_.self.id)];
  contacts_.table().for_each_member([&](const auto& row) {
    if (row.notes.phase != Phase::leaving) ++nodes_parting_at[shared_bits(place, row.contact.id)];
  });
  std::size_t bits = 0;
  while (bits < kBits<Id> && nodes_parting_at[bits] >= context_.config.replicas) ++bits;
  return {splice(place, bits, Id{}), bits};
}

bool KeyCursor::is_selected(const Id& key) const {
  if (selection_.everywhere) return true;
  auto nearest_place = distance(key, selection_.places.front());
  for (const Id& place : selection_.places) {
    nearest_place = std::min(nearest_place, distance(key, place));
  }
  const std::size_t replicas = context_.config.replicas;
  std::size_t nearer = distance(key, context_.self.id) < nearest_place ? 1 : 0;
  for (const Contact& contact : contacts_.nearest(key, replicas, Contacts::Kind::staying)) {
    if (distance(key, contact.id) < nearest_place) ++nearer;
  }
  return nearer < replicas;
}

}  // namespace hivekad::dht
