#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/operations.hpp>
#include <hivekad/store.hpp>

namespace hivekad::tools {

/// Fails if `data_dir` is not a node's.
Result<std::filesystem::path> store_folder_in(const std::filesystem::path& data_dir);

/// One node's live records, a page at a time. Opening reads the first page, so that a node that
/// does not answer fails before anything is written.
class NodeRecords {
 public:
  static Result<NodeRecords> in_folder(const std::filesystem::path& data_dir);
  /// `timeout` is for each page.
  static Result<NodeRecords> at_admin(const std::string& address, Duration timeout);

  const Id& node_id() const { return node_id_; }

  /// Returns the next page, as in a Scan. It is empty only if the records have ended.
  Result<std::vector<Record>> take_page();

 private:
  NodeRecords() = default;
  Result<> read(const ScanPosition& from);

  std::string admin_;
  Duration timeout_{};
  std::unique_ptr<Store> store_;
  UnixTime opened_ = 0;
  Id node_id_;
  Scan page_;
};

}  // namespace hivekad::tools
