#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/operations.hpp>
#include <hivekad/store.hpp>

#include "common/options.hpp"

namespace hivekad::tools {

/// Fails if `data_dir` is not a node's.
Result<std::filesystem::path> store_folder_in(const std::filesystem::path& data_dir);

/// One node's live records, a page at a time, from its folder or through its admin address.
class RecordSource {
 public:
  Options options();

  /// Also reads the first page, so that a source that does not work fails here.
  Result<> open();
  const Id& node_id() const { return node_id_; }

  /// Gives each page, as in a Scan, until the end, an error, or the end of standard output.
  Result<> for_each_page(const std::function<Result<>(std::vector<Record>)>& visit);

 private:
  Result<> open_folder();
  Result<> read(const ScanPosition& from);

  std::filesystem::path data_dir_;
  std::string admin_;
  Duration timeout_ = kDefaultTimeout;
  std::unique_ptr<Store> store_;
  UnixTime opened_ = 0;
  Id node_id_;
  Scan page_;
};

}  // namespace hivekad::tools
