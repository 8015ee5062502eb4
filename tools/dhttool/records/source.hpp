#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "common/options.hpp"
#include "dhttool/records/node_records.hpp"

namespace hivekad::tools {

/// The live records of the nodes that the options name, by their folders or their admin addresses.
class RecordSource {
 public:
  Options options();

  /// Fails unless every node gives its first page.
  Result<> open();
  const Id& first_node_id() const { return nodes_.front().node_id(); }
  std::size_t node_count() const { return nodes_.size(); }
  /// The members `node_id` and `node_ids` of a JSON document.
  Map document() const;

  /// Gives each page, as in a Scan, until the end, an error, or the end of standard output.
  Result<> for_each_page(const std::function<Result<>(std::vector<Record>)>& visit);

 private:
  Result<> add(Result<NodeRecords> node, const std::string& name);

  std::vector<std::filesystem::path> data_dirs_;
  std::vector<std::string> admins_;
  Duration timeout_ = kDefaultTimeout;
  std::vector<NodeRecords> nodes_;
};

}  // namespace hivekad::tools
