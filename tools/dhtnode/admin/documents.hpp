#pragma once

#include <cstddef>
#include <string>

#include "dhtnode/admin/snapshot.hpp"

// The JSON documents under /api. docs/monitoring.md lists their members.

namespace hivekad::tools::admin {

Value text_or_none(const std::string& text);

Map status_document(const Snapshot& snapshot);
Map records_document(const Scan& page, UnixTime now);

/// A page of a dictionary's items that starts at `offset`, or a plain value as the only item.
Map found_document(const Found& found, std::size_t offset, UnixTime now);

}  // namespace hivekad::tools::admin
