#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/operations.hpp>

// Exact records outside a node: from its admin address, and in a backup.

namespace hivekad::tools {

/// Each record as [key id, subkey, value, expiration].
List to_rows(std::vector<Record> records);
Result<std::vector<Record>> from_rows(const Value& rows);

/// The key id and the subkey, in hex.
std::string cursor_of(const ScanPosition& position);
Result<ScanPosition> parse_cursor(std::string_view text);

/// What /api/export gives.
struct ExportPage {
  Id node_id;
  Scan scan;
};

std::string encode_page(ExportPage page);
Result<ExportPage> decode_page(std::string_view bytes);

}  // namespace hivekad::tools
