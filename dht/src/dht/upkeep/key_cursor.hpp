#pragma once

#include <cstddef>
#include <set>
#include <vector>

#include "dht/peers/contacts.hpp"
#include "dht/records/local_store.hpp"

namespace hivekad::dht {

/// Selects which of our keys a sweep has to check.
struct KeySelection {
  /// Selects the keys for which a node with one of these ids is, or would be, among the nearest.
  std::vector<Id> places;
  std::set<Id> keys;
  bool everywhere = false;

  bool empty() const { return places.empty() && keys.empty() && !everywhere; }
  // Past a bound on either, the selection becomes all keys.
  void add_place(const Id& place);
  void add_key(const Id& key);
  void add(const KeySelection& other);
};

/// Goes through the selected keys, and reads only the parts of the store that can have any.
class KeyCursor {
 public:
  KeyCursor(const Context& context, const Contacts& contacts, LocalStore& store,
            KeySelection selection);

  bool is_at_end() const { return ranges_.empty() && selection_.keys.empty(); }
  /// Whether a part of the store could not be listed.
  bool has_failed() const { return has_failed_; }

  /// Up to kBatchKeys. It may be none before the end.
  std::vector<Id> next();

 private:
  /// The ids that share their first `bits` bits with `first`, which is the least of them.
  struct Range {
    Id first;
    std::size_t bits = 0;
  };

  Range reach_of(const Id& place) const;
  bool is_selected(const Id& key) const;

  const Context& context_;
  const Contacts& contacts_;
  LocalStore& store_;
  KeySelection selection_;
  /// Disjoint. The last is under way, and its `first` is how far it has got.
  std::vector<Range> ranges_;
  bool has_failed_ = false;
};

}  // namespace hivekad::dht
