#include "storage/table.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "dht/records/merge.hpp"
#include "storage/format.hpp"

namespace hivekad::storage {

using dht::kNever;

Table::Table(Rows& rows, const StoreOptions& options)
    : rows_(rows),
      ledger_(rows, options),
      max_subkeys_(options.max_subkeys),
      reclaim_from_(expiry_row(kNever)) {
  rows_.scan(dictionary_row({}), kDictionaryRowsEnd, [&](std::string_view, std::string_view) {
    may_have_dictionaries_ = true;
    return false;
  });
}

void Table::save() {
  burial_allowance_ = kMaxBuriedInBatch;
  ledger_.save();
}

void Table::reload() {
  burial_allowance_ = kMaxBuriedInBatch;
  may_have_burials_ = true;
  reclaim_from_ = expiry_row(kNever);
  ledger_.load();
}

Receipt Table::merge(const Record& record, std::string_view slot, const PutOptions& options) {
  std::string row = record_row(record.key, slot);
  auto held = find(row);
  Dictionary dictionary = find_dictionary(record.key);
  dht::Rivals rivals{.in_slot = held ? &held->record : nullptr,
                     .latest_subkey = dictionary.latest_unowned};
  if (record.is_plain()) {
    if (held) rivals.floor = held->record.expiration;
  } else {
    rivals.floor = floor_of(record.key);
  }
  const auto ruling = dht::judge(record, rivals, options.arrival);
  if (ruling != dht::Ruling::take) return {dht::verdict_of(ruling)};

  if (!record.is_plain() && !held && ++dictionary.subkeys > max_subkeys_) {
    return {Verdict::over_limit, fmt::format("the key would have {} subkeys, and max_subkeys is {}",
                                             dictionary.subkeys, max_subkeys_)};
  }
  const bool raises_floor = record.is_plain() && dictionary.latest_unowned != kNever;
  const Burial burial =
      raises_floor ? under_floor(row, record.expiration, burial_allowance_) : Burial();
  burial_allowance_ -= burial.visited;
  const Charge charge(record, options.writer.bytes());
  std::vector<Charge> freed;
  if (held) freed.push_back(held->charge);
  for (const Held& subkey : burial.subkeys) freed.push_back(subkey.charge);
  if (auto objection = ledger_.objection(charge, freed); !objection.empty()) {
    return {Verdict::over_limit, std::move(objection)};
  }

  if (held) unlist(*held);
  insert(std::move(row), record, charge);
  if (raises_floor) {
    bury(record.key, burial, dictionary);
    if (dictionary.latest_unowned <= record.expiration) dictionary.latest_unowned = kNever;
  } else if (!record.is_plain() && !dht::has_owner(record.subkey)) {
    dictionary.latest_unowned = std::max(dictionary.latest_unowned, record.expiration);
  }
  if (raises_floor || !record.is_plain()) set_dictionary(record.key, dictionary);
  return {};
}

std::size_t Table::reclaim(UnixTime now, std::size_t limit) {
  const std::size_t expired = reclaim_expired(now, limit);
  return expired + reclaim_buried(limit - expired);
}

std::size_t Table::reclaim_expired(UnixTime now, std::size_t limit) {
  const std::string end = expiry_row(std::nextafter(now, -kNever));
  if (limit == 0 || end <= reclaim_from_) return 0;
  std::vector<std::string> due;
  rows_.scan(reclaim_from_, end, [&](std::string_view row, std::string_view) {
    due.emplace_back(row);
    return due.size() < limit;
  });
  for (const std::string& entry : due) {
    const auto held = find(record_row_of_expiry_row(entry));
    if (!held) throw Exception({ErrorCode::malformed, "the store is damaged: a record is missing"});
    unlist(*held);
    rows_.erase(held->row);
    if (held->record.is_plain()) continue;
    Dictionary dictionary = find_dictionary(held->record.key);
    --dictionary.subkeys;
    set_dictionary(held->record.key, dictionary);
  }
  reclaim_from_ = due.size() < limit ? end : due.back();
  return due.size();
}

std::size_t Table::reclaim_buried(std::size_t limit) {
  std::size_t visited = 0;
  while (may_have_burials_ && visited < limit) {
    std::string from;
    rows_.scan(burial_row({}), kBurialRowsEnd, [&](std::string_view, std::string_view row) {
      from = row;
      return false;
    });
    may_have_burials_ = !from.empty();
    if (!may_have_burials_) break;
    const Id key = key_of_record_row(from);
    const Burial burial = under_floor(from, floor_of(key), limit - visited);
    Dictionary dictionary = find_dictionary(key);
    bury(key, burial, dictionary);
    set_dictionary(key, dictionary);
    visited += burial.visited;
  }
  return visited;
}

Page Table::read(const Id& key, UnixTime now, const std::optional<std::string>& after_slot,
                 const ReadOptions& options) {
  Page page;
  std::size_t bytes = 0;
  UnixTime floor = kNever;
  const auto add = [&](std::string_view, std::string_view content) {
    const RecordView view = decode_record(content);
    if (view.expiration <= now) return true;
    if (view.expiration <= floor && !dht::has_owner(view.subkey)) return true;
    page.more = !page.records.empty() &&
                (bytes >= options.page_bytes || page.records.size() >= options.page_records);
    if (page.more) return false;
    bytes += view.subkey.size() + view.value.size();
    page.records.push_back(view.to_record(key));
    return true;
  };
  std::string row = record_row(key, after_slot.value_or(""));
  if (!after_slot) {
    if (const auto plain = rows_.get(row)) add(row, *plain);
  }
  if (find_dictionary(key).subkeys > 0) {
    floor = floor_of(key);
    row.push_back('\0');
    rows_.scan(row, record_rows_end(key), add);
  }
  return page;
}

std::vector<Id> Table::keys(const Id& from, std::size_t limit) {
  std::vector<Id> keys;
  std::string start = record_row(from);
  bool met_subkey = true;
  while (met_subkey && keys.size() < limit && start < kRecordRowsEnd) {
    met_subkey = false;
    // A dictionary may be huge, so the scan starts again behind it.
    rows_.scan(start, kRecordRowsEnd, [&](std::string_view row, std::string_view) {
      const Id key = key_of_record_row(row);
      if (keys.empty() || keys.back() != key) keys.push_back(key);
      met_subkey = !slot_of_record_row(row).empty();
      return !met_subkey && keys.size() < limit;
    });
    if (met_subkey) start = record_rows_end(keys.back());
  }
  return keys;
}

std::optional<Table::Held> Table::find(const std::string& row) {
  const auto content = rows_.get(row);
  if (!content) return std::nullopt;
  const RecordView view = decode_record(*content);
  Record record = view.to_record(key_of_record_row(row));
  Charge charge(record, view.writer);
  return Held{row, std::move(record), std::move(charge)};
}

Table::Dictionary Table::find_dictionary(const Id& key) {
  const auto content = may_have_dictionaries_ ? rows_.get(dictionary_row(key)) : std::nullopt;
  if (!content) return {0, kNever};
  return {decode_number(*content, 0), std::bit_cast<UnixTime>(decode_number(*content, 1))};
}

void Table::set_dictionary(const Id& key, const Dictionary& dictionary) {
  if (dictionary.subkeys == 0) {
    rows_.erase(dictionary_row(key));
    return;
  }
  may_have_dictionaries_ = true;
  const auto latest = std::bit_cast<std::uint64_t>(dictionary.latest_unowned);
  rows_.set(dictionary_row(key), encode_numbers({dictionary.subkeys, latest}));
}

UnixTime Table::floor_of(const Id& key) {
  const auto plain = rows_.get(record_row(key));
  return plain ? decode_record(*plain).expiration : kNever;
}

Table::Burial Table::under_floor(const std::string& from, UnixTime floor, std::size_t limit) {
  const Id key = key_of_record_row(from);
  Burial burial;
  rows_.scan(from, record_rows_end(key), [&](auto row, auto content) {
    if (burial.visited == limit) {
      burial.rest = row;
      return false;
    }
    ++burial.visited;
    const RecordView view = decode_record(content);
    Record record = view.to_record(key);
    if (dht::is_under_floor(record, floor)) {
      Charge charge(record, view.writer);
      // Without the value, which would put a whole dictionary in memory.
      burial.subkeys.push_back({std::string(row),
                                {key, std::move(record.subkey), {}, record.expiration},
                                std::move(charge)});
    }
    return true;
  });
  return burial;
}

void Table::bury(const Id& key, const Burial& burial, Dictionary& dictionary) {
  for (const Held& subkey : burial.subkeys) {
    unlist(subkey);
    rows_.erase(subkey.row);
  }
  dictionary.subkeys -= burial.subkeys.size();
  if (burial.rest) {
    rows_.set(burial_row(key), *burial.rest);
    may_have_burials_ = true;
  } else if (may_have_burials_) {
    rows_.erase(burial_row(key));
  }
}

void Table::insert(std::string row, const Record& record, const Charge& charge) {
  std::string entry = expiry_row(record.expiration, row);
  if (entry < reclaim_from_) reclaim_from_ = entry;
  rows_.set(std::move(entry), {});
  rows_.set(std::move(row), encode_record(record, charge.writer));
  ledger_.add(charge);
}

void Table::unlist(const Held& held) {
  rows_.erase(expiry_row(held.record.expiration, held.row));
  ledger_.remove(held.charge);
}

}  // namespace hivekad::storage
