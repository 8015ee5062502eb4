#pragma once

#include <optional>
#include <string>
#include <vector>

#include <hivekad/store.hpp>

#include "storage/format.hpp"
#include "storage/rows.hpp"

// Reading records out of rows.

namespace hivekad::storage {

/// ReadOptions, with slots in place of subkey fields.
struct PageQuery {
  Id key;
  UnixTime now = 0;
  std::optional<std::string> after_slot;
  std::optional<std::string> only_slot;
  std::optional<std::string> start_slot;
  std::size_t page_bytes = 0;
  std::size_t page_records = 0;
  /// If not, the read is spared a look for subkeys.
  bool may_have_subkeys = true;
};

Page read_page(RowReader& rows, const PageQuery& query);
std::vector<Id> list_keys(RowReader& rows, const Id& from, std::size_t limit);

/// The expiration of the key's plain value, or kNever.
UnixTime floor_of(RowReader& rows, const Id& key);
/// The value of a record that keeps it apart.
std::string value_apart(RowReader& rows, std::string_view record_row);

}  // namespace hivekad::storage
