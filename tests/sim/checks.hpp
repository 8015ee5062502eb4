#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <vector>

#include "sim/simulator.hpp"

namespace hivekad::sim {

inline constexpr std::size_t kReplicas = 5;

inline void require(bool holds, const char* invariant) {
  if (!holds) throw std::runtime_error(invariant);
}

/// How many of the nodes that should hold the record do.
inline std::size_t replicas_of(Simulator& swarm, const Record& record) {
  return std::ranges::count_if(swarm.nearest(record.key, kReplicas), [&](Node* node) {
    return std::ranges::count(node->records(record.key), record) == 1;
  });
}

inline bool are_replicated(Simulator& swarm, std::span<const Record> records) {
  return std::ranges::all_of(
      records, [&](const Record& record) { return replicas_of(swarm, record) == kReplicas; });
}

inline std::vector<Id> keys_of(std::span<const Record> records) {
  std::vector<Id> keys;
  keys.reserve(records.size());
  for (const Record& record : records) keys.push_back(record.key);
  return keys;
}

/// Writes that many random records from one node, and gives those that were acknowledged.
inline std::vector<Record> fill(Simulator& swarm, Node& writer, std::size_t count) {
  std::vector<Record> records(count);
  std::ranges::generate(records, [&] { return swarm.random_record(); });
  const auto outcomes = swarm.write(writer, records);
  std::vector<Record> acknowledged;
  for (std::size_t i = 0; i < count; ++i) {
    if (!outcomes[i].error) acknowledged.push_back(records[i]);
  }
  return acknowledged;
}

/// How many of the plain records one node reads back.
inline std::size_t count_readable(Simulator& swarm, Node& reader, std::span<const Record> records) {
  const auto outcomes = swarm.read(reader, keys_of(records));
  std::size_t found = 0;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (outcomes[i].records == std::vector{records[i]}) ++found;
  }
  return found;
}

}  // namespace hivekad::sim
