#pragma once

#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include <hivekad/data_dir.hpp>
#include <hivekad/result.hpp>

#include "net/multiaddr.hpp"

namespace hivekad::node {

/// The layout of a data folder. With an empty path, nothing is loaded and nothing saved.
class DataDir {
 public:
  /// Files that hold one address a line.
  static constexpr std::string_view kPeers = "peers";
  static constexpr std::string_view kListening = "listening";

  explicit DataDir(std::filesystem::path path) : path_(std::move(path)) {}

  bool exists() const { return !path_.empty(); }
  std::filesystem::path records() const { return records_folder(path_); }
  std::filesystem::path identity() const { return path_ / "identity.key"; }

  /// These are only hints, so a missing file or a bad line is passed over.
  std::vector<net::Multiaddr> load(std::string_view name) const;
  Result<> save(std::string_view name, const std::vector<net::Multiaddr>& addresses) const;

 private:
  std::filesystem::path path_;
};

}  // namespace hivekad::node
