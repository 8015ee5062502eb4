#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <hivekad/hop.hpp>
#include <hivekad/record.hpp>
#include <hivekad/result.hpp>

#include "dht/messages.hpp"
#include "dht/records/merge.hpp"

namespace hivekad::dht {

class Searches;

struct ReadPlan {
  /// The read ends at the first value that expires this late. By default, any live one will do.
  UnixTime enough = kNever;
  /// Reports what each node near the key has, waits for slow ones, and repairs nothing.
  bool survey = false;
  /// If set, it hears of each question once that has an outcome.
  std::function<void(const Hop&)> trace;
};

/// The plan of a read that hears every replica.
inline const ReadPlan kLatest{.enough = -kNever};

struct ReadOutcome {
  struct Version {
    Contact holder;
    /// In the order of a Page.
    Result<std::vector<Record>> records;
  };

  /// not_found, unreachable, or what cut the read short.
  std::optional<Error> error;
  /// All versions merged, in the order of a Page.
  std::vector<Record> records;
  bool local_only = true;
  /// Only from a survey. Nearest first.
  std::vector<Version> versions;
};

using ReadHandler = std::function<void(std::vector<ReadOutcome>)>;

/// Reads each key from the nodes nearest to it, and sends those that are behind what they lack.
void read(Searches& searches, std::vector<Id> keys, const ReadPlan& plan, Duration timeout,
          ReadHandler done);

}  // namespace hivekad::dht
