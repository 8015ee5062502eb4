#pragma once

#include <optional>

#include "dht/records/entry.hpp"

// How a writer overwrites records that beat its own, without an exception to the merge rule: its
// record expires just after theirs, and the end that it wanted becomes the cutoff.

namespace hivekad::dht {

/// A summary of the stored records that beat a new one.
struct Obstacle {
  /// The latest among the records that beat it.
  UnixTime expiration = kNever;
  /// Until when readers see one of their values.
  UnixTime ends = kNever;

  /// Whether only removals and values that end sooner are in the way, so that any writer may pass.
  bool yields_to(const Record& record) const { return ends < record.ends(); }
};

/// Nothing if a holder of `held` would take the record.
std::optional<Obstacle> obstacle_to(const Record& record, const Entry& held);

/// The same value with the same end, made to beat all that expires by that time. It is unsigned.
Record outranking(Record record, UnixTime expiration);

/// The removal of this record, and of all that it has beaten. It is unsigned.
Record removal_of(const Record& record);

}  // namespace hivekad::dht
