#include "node/api/records.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "dht/records/entry.hpp"
#include "dht/validators/tags.hpp"

namespace hivekad {

const Item* Found::find(const Value& subkey) const {
  const auto exact = std::ranges::find(items, subkey, &Item::subkey);
  if (exact != items.end()) return &*exact;
  const auto slot = dht::slot_of(subkey.to_msgpack());
  if (!slot || subkey.get_if<std::string>() != nullptr || subkey.get_if<Bytes>() != nullptr) {
    return nullptr;
  }
  const auto equal = std::ranges::find_if(items, [&](const Item& item) {
    const auto other = dht::slot_of(item.subkey.to_msgpack());
    return other && *other == *slot;
  });
  return equal != items.end() ? &*equal : nullptr;
}

namespace node {
namespace {

/// The first key of any map that is neither text nor bytes, or null.
const Value* odd_key_in(const Value& value) {
  if (const auto* map = value.get_if<Map>()) {
    for (const auto& [key, item] : *map) {
      if (key.get_if<std::string>() == nullptr && key.get_if<Bytes>() == nullptr) return &key;
      if (const Value* odd = odd_key_in(item)) return odd;
    }
  }
  const std::vector<Value>* items = value.get_if<List>();
  if (items == nullptr) items = value.get_if<Tuple>();
  if (items == nullptr) return nullptr;
  for (const Value& item : *items) {
    if (const Value* odd = odd_key_in(item)) return odd;
  }
  return nullptr;
}

Result<dht::Slice> slice_of(const GetOptions& options) {
  const bool is_page = options.limit > 0 || !options.after.is_none();
  if (is_page && !options.subkey.is_none()) {
    return fail(ErrorCode::invalid_argument, "ask for one subkey or for a page, not for both");
  }
  const Value& subkey = is_page ? options.after : options.subkey;
  if (subkey.is_none()) return dht::Slice{.limit = options.limit};
  auto slot = dht::slot_of(subkey.to_msgpack());
  if (!slot) return Error{ErrorCode::invalid_argument, slot.error().message};
  if (!is_page) return dht::Slice{.subkey = std::move(*slot)};
  return dht::Slice{.start = std::move(*slot), .limit = options.limit};
}

}  // namespace

Result<Record> if_storable(Record record) {
  if (!std::isfinite(record.expiration)) {
    return fail(ErrorCode::invalid_argument, "the expiration must be a finite time, not {}",
                record.expiration);
  }
  if (const auto slot = dht::slot_of(record.subkey); !slot) {
    return Error{ErrorCode::invalid_argument, slot.error().message};
  }
  return record;
}

Result<Record> to_record(const Id& key, const Value& value, const Value& subkey,
                         UnixTime expiration) {
  auto record = if_storable({key, subkey.to_msgpack(), value.to_msgpack(), expiration});
  if (record && value.get_if<Bytes>() == nullptr) {
    if (const auto readable = Value::from_msgpack(record->value); !readable) {
      return fail(ErrorCode::invalid_argument, "the value could not be read back: {}",
                  readable.error().message);
    }
  }
  return record;
}

std::string stock_trouble_with(const Value& value) {
  const Value* key = odd_key_in(value);
  if (key == nullptr) return {};
  return fmt::format(
      "the value has a map with the key {}; a stock hivemind peer that reads it will hang, "
      "since it takes only text and bytes as keys",
      printable(key->to_literal(), 40));
}

Result<dht::ReadPlan> plan_of(const GetOptions& options) {
  dht::ReadPlan plan = options.latest ? dht::kLatest : dht::ReadPlan{};
  auto wanted = slice_of(options);
  if (!wanted) return wanted.error();
  plan.wanted = std::move(*wanted);
  if (!options.fresh_until) return plan;
  if (std::isnan(*options.fresh_until)) {
    return fail(ErrorCode::invalid_argument, "fresh_until is not a number");
  }
  if (options.latest) {
    return fail(ErrorCode::invalid_argument, "ask for latest or for fresh_until, not for both");
  }
  plan.enough = *options.fresh_until;
  return plan;
}

Result<> check_ttl(Duration ttl) {
  constexpr double kYear = 366 * 24 * 3600;
  const double seconds = to_seconds(ttl);
  if (ttl <= Duration::zero()) {
    return fail(ErrorCode::invalid_argument, "the time to live must be above zero, not {} s",
                seconds);
  }
  if (std::abs(seconds - unix_now()) > kYear) return {};
  return fail(
      ErrorCode::invalid_argument,
      "a time to live of {:.0f} s is {:.0f} years, and looks like a time since 1970; give a "
      "duration, such as 60",
      seconds, seconds / kYear);
}

StoreResult to_result(const dht::WriteOutcome& outcome) {
  StoreResult result{outcome.error, outcome.replicas, outcome.local_only, outcome.record.ends()};
  for (const auto& [peer, receipt] : outcome.refusals) {
    result.refusals.push_back({peer, receipt.verdict, receipt.detail});
  }
  return result;
}

GetResult to_result(dht::ReadOutcome outcome) {
  if (outcome.error) return *outcome.error;
  dht::keep_visible(outcome.records, outcome.time);
  GetResult found = to_found(outcome.records);
  if (found) found->local_only = outcome.local_only;
  if (found && !outcome.end.empty()) found->next = found->items.back().subkey;
  return found;
}

GetResult to_found(std::span<const Record> records) {
  if (records.empty()) return dht::no_such_record();
  Found found;
  for (const Record& record : records) {
    found.expiration = std::max(found.expiration, record.ends());
    if (record.is_plain()) {
      found.value = to_item(record).value;
    } else {
      found.items.push_back(to_item(record));
    }
  }
  return found;
}

}  // namespace node
}  // namespace hivekad
