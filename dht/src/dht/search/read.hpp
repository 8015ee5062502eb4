#pragma once

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <hivekad/hop.hpp>
#include <hivekad/record.hpp>
#include <hivekad/result.hpp>

#include "dht/messages.hpp"
#include "dht/records/merge.hpp"

namespace hivekad::dht {

class Queries;

struct ReadPlan {
  /// The read ends at the first value that lasts this long, and otherwise hears every replica. By
  /// default it ends once a majority of the replicas agree.
  UnixTime enough = kNever;
  /// Reports what each node near the key has, waits for slow ones, and repairs nothing.
  bool survey = false;
  /// If set, it hears of each question once that has an outcome.
  std::function<void(const Hop&)> trace;
  /// The part of every key that the user asks for. Its limit counts only the subkeys that readers
  /// see. Only get() heeds it.
  Slice wanted;
  /// If there are any, one for each key.
  std::vector<Slice> slices;
  bool repairs = true;
  /// Fails if a holder could not read the key and no witness answered, even with a value in hand.
  bool is_strict = false;
  /// As for Queries::launch_when_released.
  std::stop_token stop;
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
  /// All versions merged, in the order of a Page. With not_found there may still be removals.
  std::vector<Record> records;
  /// If not empty, the slice goes on after this subkey field, and `records` stop there.
  std::string end;
  /// As of when they were judged.
  UnixTime time = 0;
  bool local_only = true;
  /// The error is that no peer could be reached, on a node that can store its own copy.
  bool is_alone = false;
  /// Only from a survey. Nearest first.
  std::vector<Version> versions;
};

inline Error no_such_record() {
  return {ErrorCode::not_found, "there is no such record"};
}

using ReadHandler = std::function<void(std::vector<ReadOutcome>)>;

/// Reads each key from the nodes nearest to it, and sends those that are behind what they lack.
void read(Queries& queries, std::vector<Id> keys, const ReadPlan& plan, Duration timeout,
          ReadHandler done);

}  // namespace hivekad::dht
