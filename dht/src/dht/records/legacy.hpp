#pragma once

#include <optional>

#include <hivekad/store.hpp>

#include "dht/records/entry.hpp"

// Translates records with cutoffs for the peers that do not know cutoffs: stock hivemind, and
// revision 0 of the native dialect.

namespace hivekad::dht::legacy {

/// Makes a page what such a reader should see: nothing that has ended, and true expirations.
void show(Page& page, UnixTime now);

/// Makes a record what such a holder should keep, which is None if the value has ended.
void hand_on(Record& record, UnixTime now);

/// What such a writer would have sent if it knew of the removals that have beaten its record.
/// Nothing if the refusal has to stand.
std::optional<Record> rewritten(const Record& record, const Entry& held);

}  // namespace hivekad::dht::legacy
