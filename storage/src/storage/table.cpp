#include "storage/table.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "dht/records/merge.hpp"
#include "storage/pages.hpp"

namespace hivekad::storage {

using dht::kNever;

Table::Held::Held(std::string_view its_row, const RecordView& view)
    : row(its_row),
      record(view.without_value(key_of_record_row(its_row))),
      charge(view.writer, view.subkey.size(), view.value_size),
      is_apart(view.is_apart) {}

void Table::Dictionary::add(const Record& record, const Charge& charge) {
  ++subkeys;
  if (bytes) *bytes += charge.payload();
  if (!dht::has_owner(record.subkey)) latest_unowned = std::max(latest_unowned, record.expiration);
}

void Table::Dictionary::subtract(const Charge& charge) {
  if (subkeys == 0)
    throw Exception({ErrorCode::malformed, "a key has more subkeys than it counts"});
  --subkeys;
  if (bytes) *bytes -= charge.payload();
}

Table::Table(Rows& rows, const StoreOptions& options)
    : rows_(rows),
      ledger_(rows, options),
      max_subkeys_(options.max_subkeys),
      max_key_bytes_(options.max_key_bytes),
      reclaim_from_(expiry_row(kNever)) {
  rows_.scan(dictionary_row({}), kDictionaryRowsEnd, [&](std::string_view, std::string_view) {
    may_have_dictionaries_ = true;
    return false;
  });
}

void Table::save() {
  delete_allowance_ = kMaxDeletesInBatch;
  ledger_.save();
}

void Table::reload() {
  delete_allowance_ = kMaxDeletesInBatch;
  may_have_deferred_deletes_ = true;
  reclaim_from_ = expiry_row(kNever);
  ledger_.load();
}

/// A backup's records come in the order of their keys, often into a store that has none of them.
/// One look at their range then spares a look for each.
void Table::prepare_for(std::span<const Record> records) {
  // That look may pass over many erased rows, which only a large batch can afford.
  constexpr std::size_t kLeastRecords = 4096;
  if (records.size() < kLeastRecords || !std::ranges::is_sorted(records, {}, &Record::key)) return;
  const Id& first = records.front().key;
  const Id& last = records.back().key;
  if (first == last) return;
  // The first key is left out, since the batch before may have had some of its subkeys.
  rows_.expect_reads(record_rows_end(first), record_rows_end(last));
  rows_.expect_reads(dictionary_row(first) + '\0', dictionary_row(last) + '\0');
}

Receipt Table::merge(const Record& record, std::string_view slot, const PutOptions& options) {
  std::string row = record_row(record.key, slot);
  const auto held = find(row, record.expiration);
  Dictionary dictionary = find_dictionary(record.key);
  dht::Rivals rivals{.in_slot = held ? &held->record : nullptr,
                     .latest_subkey = dictionary.latest_unowned};
  if (record.is_plain()) {
    if (held) rivals.floor = held->record.expiration;
  } else {
    rivals.floor = floor_of(rows_, record.key);
  }
  const auto ruling = dht::judge(record, rivals, options.arrival);
  if (ruling != dht::Ruling::take) return {dht::verdict_of(ruling)};

  const Charge charge(options.writer.bytes(), record.subkey.size(), record.value.size());
  if (!record.is_plain()) {
    Receipt receipt = check_dictionary(record.key, dictionary, charge, held);
    if (receipt.verdict != Verdict::stored) return receipt;
  }
  const bool raises_floor = record.is_plain() && dictionary.latest_unowned != kNever;
  const DeferredDelete deferred =
      raises_floor ? under_floor(row, record.expiration, delete_allowance_) : DeferredDelete();
  delete_allowance_ -= deferred.visited;
  std::vector<Charge> freed;
  if (held) freed.push_back(held->charge);
  for (const Held& subkey : deferred.subkeys) freed.push_back(subkey.charge);
  if (auto objection = ledger_.objection(charge, freed, record.is_removal()); !objection.empty()) {
    return {Verdict::over_limit, std::move(objection)};
  }

  if (held) unlist(*held);
  insert(std::move(row), record, charge);
  if (raises_floor) {
    apply_deferred_delete(record.key, deferred, dictionary);
    if (dictionary.latest_unowned <= record.expiration) dictionary.latest_unowned = kNever;
  } else if (!record.is_plain()) {
    if (held) dictionary.subtract(held->charge);
    dictionary.add(record, charge);
  }
  if (raises_floor || !record.is_plain()) set_dictionary(record.key, dictionary);
  return {};
}

Receipt Table::check_dictionary(const Id& key, Dictionary& dictionary, const Charge& added,
                                const std::optional<Held>& replaced) {
  if (!replaced && dictionary.subkeys >= max_subkeys_) {
    return {Verdict::over_limit,
            fmt::format("the key would have {} subkeys, and max_subkeys is {}",
                        dictionary.subkeys + 1, max_subkeys_),
            /*is_final=*/true};
  }
  if (!dictionary.bytes) {
    dictionary.bytes = 0;
    rows_.scan(record_row(key) + '\0', record_rows_end(key), [&](auto /*row*/, auto content) {
      const RecordView view = decode_record(content);
      *dictionary.bytes += view.subkey.size() + view.value_size;
      return true;
    });
    set_dictionary(key, dictionary);
  }
  const std::uint64_t freed = replaced ? replaced->charge.payload() : 0;
  const std::uint64_t bytes = *dictionary.bytes - freed + added.payload();
  if (added.payload() <= freed || bytes <= max_key_bytes_) return {};
  return {
      Verdict::over_limit,
      fmt::format("the key would hold {} bytes, and max_key_bytes is {}", bytes, max_key_bytes_),
      /*is_final=*/true};
}

std::size_t Table::reclaim(UnixTime now, std::size_t limit) {
  const std::size_t expired = reclaim_expired(now, limit);
  return expired + run_deferred_deletes(limit - expired);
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
    if (!held) throw Exception({ErrorCode::malformed, "a record is missing"});
    const bool is_subkey = !held->record.is_plain();
    Dictionary dictionary = is_subkey ? find_dictionary(held->record.key) : Dictionary{};
    remove(*held, dictionary);
    if (is_subkey) set_dictionary(held->record.key, dictionary);
  }
  reclaim_from_ = due.size() < limit ? end : due.back();
  return due.size();
}

std::size_t Table::run_deferred_deletes(std::size_t limit) {
  // Far more than one batch should take, and it leaves room to count one more.
  limit = std::min<std::size_t>(limit, UINT32_MAX);
  std::size_t visited = 0;
  while (may_have_deferred_deletes_ && visited < limit) {
    std::string from;
    rows_.scan(deferred_delete_row({}), kDeferredDeleteRowsEnd,
               [&](std::string_view, std::string_view row) {
                 from = row;
                 return false;
               });
    may_have_deferred_deletes_ = !from.empty();
    if (!may_have_deferred_deletes_) break;
    const Id key = key_of_record_row(from);
    const DeferredDelete deferred = under_floor(from, floor_of(rows_, key), limit - visited);
    Dictionary dictionary = find_dictionary(key);
    apply_deferred_delete(key, deferred, dictionary);
    set_dictionary(key, dictionary);
    visited += deferred.visited;
  }
  return visited;
}

std::size_t Table::erase(std::span<const Id> keys, std::size_t limit) {
  for (std::size_t gone = 0; gone < keys.size(); ++gone) {
    const Id& key = keys[gone];
    Dictionary dictionary = find_dictionary(key);
    if (dictionary.subkeys > 0) {
      const auto subkeys = list(record_row(key) + '\0', record_rows_end(key), limit);
      for (const Held& subkey : subkeys) remove(subkey, dictionary);
      set_dictionary(key, dictionary);
      limit -= subkeys.size();
    }
    // The plain value goes last, since it may be hiding some of the subkeys.
    if (limit == 0) return gone;
    if (const auto plain = find(record_row(key))) remove(*plain, dictionary);
    --limit;
  }
  return keys.size();
}

std::optional<std::string> Table::index(const std::string& from, std::size_t limit) {
  const auto records = list(from, kRecordRowsEnd, limit);
  for (const auto& [row, record, charge, is_apart] : records) {
    enlist(row, record.expiration, charge);
    if (record.is_plain()) continue;
    Dictionary dictionary = find_dictionary(record.key);
    dictionary.add(record, charge);
    set_dictionary(record.key, dictionary);
    if (dht::is_under_floor(record, floor_of(rows_, record.key))) {
      rows_.set(deferred_delete_row(record.key), record_row(record.key));
    }
  }
  if (records.size() < limit) return std::nullopt;
  return records.back().row + '\0';
}

std::optional<Table::Held> Table::find(const std::string& row, std::optional<UnixTime> rival) {
  const auto content = rows_.get(row);
  if (!content) return std::nullopt;
  const RecordView view = decode_record(*content);
  Held held(row, view);
  if (view.expiration == rival) {
    held.record.value = view.is_apart ? value_apart(rows_, row) : std::string(view.value);
  }
  return held;
}

std::vector<Table::Held> Table::list(const std::string& from, std::string_view to,
                                     std::size_t limit) {
  std::vector<Held> records;
  if (limit == 0) return records;
  rows_.scan(from, to, [&](std::string_view row, std::string_view content) {
    records.emplace_back(row, decode_record(content));
    return records.size() < limit;
  });
  return records;
}

Table::Dictionary Table::find_dictionary(const Id& key) {
  const auto content = may_have_dictionaries_ ? rows_.get(dictionary_row(key)) : std::nullopt;
  if (!content) return {0, kNever, 0};
  return {decode_number(*content, 0), std::bit_cast<UnixTime>(decode_number(*content, 1)),
          content->size() > 16 ? std::optional(decode_number(*content, 2)) : std::nullopt};
}

void Table::set_dictionary(const Id& key, const Dictionary& dictionary) {
  if (dictionary.subkeys == 0) {
    rows_.erase(dictionary_row(key));
    return;
  }
  may_have_dictionaries_ = true;
  const auto& [subkeys, latest_unowned, bytes] = dictionary;
  const auto latest = std::bit_cast<std::uint64_t>(latest_unowned);
  rows_.set(dictionary_row(key),
            bytes ? encode_numbers({subkeys, latest, *bytes}) : encode_numbers({subkeys, latest}));
}

Table::DeferredDelete Table::under_floor(const std::string& from, UnixTime floor,
                                         std::size_t limit) {
  DeferredDelete deferred{list(from, record_rows_end(key_of_record_row(from)), limit + 1)};
  if (deferred.subkeys.size() > limit) {
    deferred.rest = std::move(deferred.subkeys.back().row);
    deferred.subkeys.pop_back();
  }
  deferred.visited = deferred.subkeys.size();
  std::erase_if(deferred.subkeys,
                [&](const Held& held) { return !dht::is_under_floor(held.record, floor); });
  return deferred;
}

void Table::apply_deferred_delete(const Id& key, const DeferredDelete& deferred,
                                  Dictionary& dictionary) {
  for (const Held& subkey : deferred.subkeys) remove(subkey, dictionary);
  if (deferred.rest) {
    rows_.set(deferred_delete_row(key), *deferred.rest);
    may_have_deferred_deletes_ = true;
  } else if (may_have_deferred_deletes_) {
    rows_.erase(deferred_delete_row(key));
  }
}

void Table::insert(std::string row, const Record& record, const Charge& charge) {
  enlist(row, record.expiration, charge);
  const bool is_apart = record.value.size() >= kApartBytes;
  if (is_apart) rows_.set(value_row(row), encode_record(record, charge.writer));
  rows_.set(std::move(row), encode_record(record, charge.writer, is_apart));
}

void Table::enlist(std::string_view row, UnixTime expiration, const Charge& charge) {
  std::string entry = expiry_row(expiration, row);
  if (entry < reclaim_from_) reclaim_from_ = entry;
  rows_.set(std::move(entry), {});
  ledger_.add(charge);
}

void Table::unlist(const Held& held) {
  rows_.erase(expiry_row(held.record.expiration, held.row));
  ledger_.remove(held.charge);
  if (!held.is_apart) return;
  rows_.erase(value_row(held.row));
  garbage_ += held.charge.bytes;
}

void Table::remove(const Held& held, Dictionary& dictionary) {
  unlist(held);
  rows_.erase(held.row);
  if (!held.is_apart) garbage_ += held.charge.bytes;
  if (!held.record.is_plain()) dictionary.subtract(held.charge);
}

}  // namespace hivekad::storage
