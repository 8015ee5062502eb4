#pragma once

#include <filesystem>
#include <vector>

#include <hivekad/operations.hpp>
#include <hivekad/storage.hpp>

// For programs that work on a node's records without running the node.

namespace hivekad {

/// Returns the folder to give to open_disk_store() for a node's NodeOptions::data_dir.
inline std::filesystem::path records_folder(const std::filesystem::path& data_dir) {
  return data_dir / "records";
}

/// Returns one page of the records that are unexpired at `now`, like Node::scan.
Result<Scan> scan(Store& store, UnixTime now, const ScanOptions& options = {});

/// Puts records from scan() into a store, as Node::restore does into a swarm. Returns a receipt for
/// each record, in order. A record with a bad signature gets the verdict `invalid`.
std::vector<Receipt> restore(Store& store, std::vector<Record> records, UnixTime now);

}  // namespace hivekad
