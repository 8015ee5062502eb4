#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <hivekad/record.hpp>
#include <hivekad/result.hpp>

#include "dht/messages.hpp"

namespace hivekad::dht {

class Searches;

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

/// Stores each record on the nodes nearest to its key, or on at most `holders` of them.
void write(Searches& searches, std::vector<Record> records, Duration timeout, WriteHandler done,
           std::size_t holders = kBucketSize, Arrival arrival = Arrival::write);

/// Why a holder refused a record, in words for the user.
std::string explain(const Receipt& receipt);

}  // namespace hivekad::dht
