#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "dht/search/query.hpp"

namespace hivekad::dht {

/// The records that a read or a write has found holders to lack. Each holder gets one request at
/// most, and what does not fit is left to a later read, or to upkeep.
class Repairs {
 public:
  /// `source` has the record, or is empty. Returns false if the holder's request is full.
  bool add(const PeerId& holder, const Record& record, const PeerId& source);
  /// Adds what `latest` has and `held` lacks. Both are of one key, in the order of a Page.
  void add_missing(const PeerId& holder, const std::vector<Record>& held,
                   const std::vector<Record>& latest, const PeerId& source);
  void send(Queries& queries);

 private:
  struct Batch {
    Put put{Put::Purpose::repair};
    std::size_t bytes = 0;
  };

  std::map<PeerId, Batch> batches_;
};

}  // namespace hivekad::dht
