#pragma once

#include <filesystem>
#include <vector>

#include <hivekad/operations.hpp>
#include <hivekad/storage.hpp>

// For programs that work on a node's records without running the node.

namespace hivekad {

/// The folder to give to open_disk_store() for a node's NodeOptions::data_dir.
inline std::filesystem::path records_folder(const std::filesystem::path& data_dir) {
  return data_dir / "records";
}

/// One page of the records that are alive at `now`, as Node::scan gives it.
Result<Scan> scan(Store& store, UnixTime now, const ScanOptions& options = {});

/// Puts records from scan() into a store, as Node::restore does into a swarm. One with a bad
/// signature is `invalid`. The receipts are in the order of the records.
std::vector<Receipt> restore(Store& store, std::vector<Record> records, UnixTime now);

}  // namespace hivekad
