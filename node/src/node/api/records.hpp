#pragma once

#include <span>

#include <hivekad/operations.hpp>

#include "dht/search/read.hpp"
#include "dht/search/write.hpp"

// Between the user's values and the DHT's records.

namespace hivekad::node {

/// Refuses an expiration or a subkey that no holder would take.
Result<Record> if_storable(Record record);

/// Refuses what a reader could not decode, or a stock peer could not hold.
Result<Record> to_record(const Id& key, const Value& value, const Value& subkey,
                         UnixTime expiration);

/// Why a stock peer would hang on reading the value, or nothing.
std::string stock_trouble_with(const Value& value);

Result<dht::ReadPlan> plan_of(const GetOptions& options);

/// Refuses one that is not above zero, or that is a time and not a duration.
Result<> check_ttl(Duration ttl);

StoreResult to_result(const dht::WriteOutcome& outcome);
GetResult to_result(dht::ReadOutcome outcome);

/// `records` are what dht::keep_visible leaves. None at all is not_found.
GetResult to_found(std::span<const Record> records);

}  // namespace hivekad::node
