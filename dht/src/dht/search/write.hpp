#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <vector>

#include <hivekad/record.hpp>
#include <hivekad/result.hpp>

#include "dht/messages.hpp"

namespace hivekad::dht {

class Queries;

struct WriteOutcome {
  struct Answer {
    PeerId peer;
    Receipt receipt;
  };

  /// Empty if some holder took the record and none has a value that beats it.
  std::optional<Error> error;
  std::size_t replicas = 0;
  bool local_only = true;
  std::vector<Answer> refusals;
  /// As it was sent.
  Record record;
  /// Whether the holders that took it would know of any record that beats it. They may not if all
  /// are still being filled, or if another is leaving or could not write.
  bool is_witnessed = false;

  /// Whether some holder has a record that beats it.
  bool is_defeated() const;
};

using WriteHandler = std::function<void(std::vector<WriteOutcome>)>;

struct StorePlan {
  /// The record goes to at most this many of the nearest nodes.
  std::size_t holders = kBucketSize;
  Arrival arrival = Arrival::write;
  /// Wins over whatever is there. Only store() heeds it.
  bool replace = false;
  /// As for Queries::launch_when_released.
  std::stop_token stop;
};

/// Stores each record on the nodes nearest to its key.
void write(Queries& queries, std::vector<Record> records, Duration timeout, WriteHandler done,
           const StorePlan& plan = {});

/// Why a holder refused a record, in words for the user.
std::string explain(const Receipt& receipt);

}  // namespace hivekad::dht
