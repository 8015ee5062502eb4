#include "storage/pages.hpp"

#include <algorithm>
#include <utility>

#include "dht/records/merge.hpp"

namespace hivekad::storage {

Page read_page(RowReader& rows, const PageQuery& query) {
  const Id& key = query.key;
  Page page;
  std::size_t bytes = 0;
  UnixTime floor = dht::kNever;
  std::vector<std::pair<std::size_t, std::string>> apart;
  const auto add = [&](std::string_view row, std::string_view content) {
    const RecordView view = decode_record(content);
    if (view.expiration <= query.now) return true;
    if (view.expiration <= floor && !dht::has_owner(view.subkey)) return true;
    page.more = !page.records.empty() &&
                (bytes >= query.page_bytes || page.records.size() >= query.page_records);
    if (page.more) return false;
    bytes += view.subkey.size() + view.value_size;
    if (view.is_apart) apart.emplace_back(page.records.size(), row);
    page.records.push_back(view.to_record(key));
    return true;
  };
  const auto add_row = [&](const std::string& row) {
    if (const auto content = rows.get(row)) add(row, *content);
  };

  if (!query.after_slot) add_row(record_row(key));
  if (query.may_have_subkeys && rows.get(dictionary_row(key))) {
    floor = floor_of(rows, key);
    const std::string before = std::max(query.after_slot, query.start_slot).value_or("");
    if (!query.only_slot) {
      rows.scan(record_row(key, before) + '\0', record_rows_end(key), add);
    } else if (*query.only_slot > before) {
      add_row(record_row(key, *query.only_slot));
    }
  }
  for (const auto& [index, row] : apart) page.records[index].value = value_apart(rows, row);
  return page;
}

std::vector<Id> list_keys(RowReader& rows, const Id& from, std::size_t limit) {
  std::vector<Id> keys;
  std::string start = record_row(from);
  bool met_subkey = true;
  while (met_subkey && keys.size() < limit && start < kRecordRowsEnd) {
    met_subkey = false;
    // A dictionary may be huge, so the scan starts again behind it.
    rows.scan(start, kRecordRowsEnd, [&](std::string_view row, std::string_view) {
      const Id key = key_of_record_row(row);
      if (keys.empty() || keys.back() != key) keys.push_back(key);
      met_subkey = !slot_of_record_row(row).empty();
      return !met_subkey && keys.size() < limit;
    });
    if (met_subkey) start = record_rows_end(keys.back());
  }
  return keys;
}

UnixTime floor_of(RowReader& rows, const Id& key) {
  const auto plain = rows.get(record_row(key));
  return plain ? decode_record(*plain).expiration : dht::kNever;
}

std::string value_apart(RowReader& rows, std::string_view record_row) {
  const auto content = rows.get(value_row(record_row));
  if (!content) throw Exception({ErrorCode::malformed, "a value is missing"});
  return std::string(decode_record(*content).value);
}

}  // namespace hivekad::storage
