#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/result.hpp>
#include <hivekad/store.hpp>

namespace hivekad {

/// A record that would pass a bound is refused as Verdict::over_limit, once expired records have
/// been reclaimed. Live records are never dropped, and one that adds nothing is always taken.
struct StoreOptions {
  static constexpr std::uint64_t kDefaultMemoryBytes = std::uint64_t{2} << 30;
  static constexpr std::uint64_t kDefaultDiskBytes = std::uint64_t{64} << 30;
  /// A record counts as its subkey, its value and this many bytes, so that tiny ones are not free.
  static constexpr std::uint64_t kRecordOverhead = 256;

  /// Bytes in all. If unset, a quarter of the memory that the process may use and at most
  /// kDefaultMemoryBytes; or half of the disk and at most kDefaultDiskBytes.
  std::optional<std::uint64_t> max_bytes;
  /// Bytes from any one writer. If unset, half of max_bytes.
  std::optional<std::uint64_t> max_writer_bytes;
  /// Subkeys under one key.
  std::uint64_t max_subkeys = 1'000'000;

  // The rest matters only on disk.

  /// Makes each put wait for the disk, so that it survives a power cut and not just a crash.
  bool sync = false;
  /// Memory for blocks read from disk, indexes and filters included. It is taken as needed.
  std::uint64_t cache_bytes = std::uint64_t{64} << 20;
  /// Shows the records as they were on opening, even if another process has the folder open.
  /// Nothing is written, so the store has to exist, and put() and reclaim() fail.
  bool read_only = false;

  /// The subkeys and values under one key, in memory too. A reader has to hold all of them.
  std::uint64_t max_key_bytes = std::uint64_t{256} << 20;

  /// For tools that fill a folder and cannot know the bounds of the node that will use it.
  static StoreOptions unbounded() {
    return {.max_bytes = INT64_MAX,
            .max_writer_bytes = INT64_MAX,
            .max_subkeys = INT64_MAX,
            .max_key_bytes = INT64_MAX};
  }
};

/// A store that ends with the process.
std::unique_ptr<Store> open_memory_store(const StoreOptions& options = {});

/// Opens the store in a folder, or makes one if the folder is missing or empty. A folder that is
/// in use, unwritable, of a newer format or somebody else's is a local_failure, and is left as it
/// was. So is one that is damaged, except in its write-ahead log: see Store::take_warnings.
Result<std::unique_ptr<Store>> open_disk_store(const std::filesystem::path& folder,
                                               const StoreOptions& options = {});

struct Salvage {
  /// How many the new store has.
  std::uint64_t records = 0;
  /// The files of which some part, or all, could not be read.
  std::vector<std::string> damaged_files;
  /// A folder inside the store's, which has the old files. Nothing needs it.
  std::filesystem::path old_files;
};

/// Makes a damaged store anew from all the unexpired records that can be read in its files. It
/// needs room for a second copy, and can be run again if it is interrupted.
Result<Salvage> salvage_disk_store(const std::filesystem::path& folder);

}  // namespace hivekad
