#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "dhttool/records/node_records.hpp"

namespace hivekad::tools {

/// The records of several nodes as one node's, each slot once.
///
/// Every node gives its keys in order. A run of whole keys from all nodes goes into a store in
/// memory, which merges them as a holder merges repairs, and is read out before the next run. So
/// the memory holds one page for each node, and one run: about a page, or else one large key.
class MergedRecords {
 public:
  /// The nodes stay the caller's.
  explicit MergedRecords(std::vector<NodeRecords>& nodes);

  /// As NodeRecords::take_page.
  Result<std::vector<Record>> take_page();

 private:
  struct Input {
    NodeRecords* node = nullptr;
    std::vector<Record> page;
    /// How many records of the page have been merged.
    std::size_t used = 0;

    /// Moves on to the next page if this one is used up. Returns false once the node has no more.
    Result<bool> has_record();
  };

  Result<> merge_run();
  /// Returns the smallest key that is still to be merged, if there is one.
  Result<std::optional<Id>> next_key();
  Result<> merge_key(const Id& key, Input& input);

  std::vector<Input> inputs_;
  UnixTime now_ = unix_now();
  std::unique_ptr<Store> run_;
  /// Where `run_` is read next. Empty once it has been read out.
  std::optional<ScanPosition> position_;
};

}  // namespace hivekad::tools
