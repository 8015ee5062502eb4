#pragma once

#include <vector>

#include "dhtnode/admin/snapshot.hpp"

// The JSON documents under /api. docs/monitoring.md lists their members.

namespace hivekad::tools {

Map status_document(const Snapshot& snapshot);
Map peers_document(const std::vector<Peer>& peers, const std::vector<Connection>& connections);
Map records_document(const Scan& page, UnixTime now);
Map holders_document(const std::vector<Holder>& holders);

/// The first items of a dictionary, or a plain value as the only item.
Map found_document(const Found& found, UnixTime now);

}  // namespace hivekad::tools
