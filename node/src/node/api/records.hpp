#pragma once

#include <span>

#include <hivekad/operations.hpp>

#include "dht/search/read.hpp"
#include "dht/search/write.hpp"

// Between the user's values and the DHT's records.

namespace hivekad::node {

/// Refuses what a reader could not decode, or a stock peer could not hold.
Result<Record> to_record(const Id& key, const Value& value, const Value& subkey,
                         UnixTime expiration);

Result<dht::ReadPlan> plan_of(const GetOptions& options);

StoreResult to_result(dht::WriteOutcome outcome, UnixTime expiration);
GetResult to_result(const dht::ReadOutcome& outcome);

/// `records` are in the order of a Page. None at all is not_found.
GetResult to_found(std::span<const Record> records);

}  // namespace hivekad::node
