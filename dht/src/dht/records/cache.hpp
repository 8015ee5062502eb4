#pragma once

#include <cstddef>
#include <list>
#include <unordered_map>

#include "dht/records/entry.hpp"

namespace hivekad::dht {

/// Copies that stock readers leave with nodes near a key. They live in memory, apart from the
/// store, so they never take the place of a record that we have acknowledged.
class Cache {
 public:
  /// Past this the least recently written keys are dropped.
  static constexpr std::size_t kMaxBytes = 16 << 20;

  Verdict put(Record record);

  bool empty() const { return slots_.empty(); }
  /// Null if nothing live is cached under the key.
  const Entry* find(const Id& key, UnixTime now);

 private:
  struct Slot {
    Entry entry;
    /// All that was ever merged in, which is never less than what is held.
    std::size_t bytes = 0;
    std::list<Id>::iterator age;
  };

  void erase(const Id& key);

  std::unordered_map<Id, Slot> slots_;
  std::list<Id> oldest_first_;
  std::size_t bytes_ = 0;
};

}  // namespace hivekad::dht
