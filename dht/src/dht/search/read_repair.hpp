#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "dht/search/search.hpp"

namespace hivekad::dht {

/// What a read has found its holders to lack. Each gets one request at most, and what does not fit
/// is left to a later read, or to upkeep.
class ReadRepair {
 public:
  /// Both lists are of one key, in the order of a Page.
  void add(const PeerId& holder, const std::vector<Record>& held,
           const std::vector<Record>& latest);
  void send(Searches& searches);

 private:
  struct Batch {
    std::vector<Record> records;
    std::size_t bytes = 0;
  };

  std::map<PeerId, Batch> batches_;
};

}  // namespace hivekad::dht
