#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <hivekad/change.hpp>

#include "dht/records/entry.hpp"

namespace hivekad::dht {

/// A watcher's copy of a key, and the changes to it that its reader has still to take.
class View {
 public:
  void merge(Record record, UnixTime now);
  void drop_expired(UnixTime now);

  const Entry& entry() const { return entry_; }
  std::size_t live_subkeys() const { return live_subkeys_; }
  /// Until then, time alone changes nothing.
  UnixTime next_end() const { return next_end_; }
  /// As FindReply::Answer::digest.
  std::uint64_t digest();

  /// Whether take() would give anything. The first always does, even for an empty key.
  bool has_changes() const { return !is_begun_ || !pending_.empty(); }
  /// The first time, all that the key has. Later, what changed since.
  std::vector<Change> take();

 private:
  struct Pending {
    Change::Kind kind;
    Record record;
  };

  void note_differences_from(Entry before, UnixTime then);
  void note(Change::Kind kind, Record record);
  /// Leaves one change for each subkey, which bounds what a slow reader costs by the key's size.
  void coalesce();

  Entry entry_;
  /// The time as of which the changes have been noted.
  UnixTime now_ = 0;
  UnixTime next_end_ = -kNever;
  std::size_t live_subkeys_ = 0;
  std::optional<std::uint64_t> digest_;
  bool is_begun_ = false;
  std::vector<Pending> pending_;
  std::size_t pending_bytes_ = 0;
  std::size_t coalesced_bytes_ = 0;
};

}  // namespace hivekad::dht
