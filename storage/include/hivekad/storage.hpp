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

/// A record that would exceed a limit, even after expired records are reclaimed, is refused with
/// Verdict::over_limit. Live records are never evicted, and a replacement that needs no more space
/// is always accepted.
struct StoreOptions {
  static constexpr std::uint64_t kDefaultMemoryBytes = std::uint64_t{2} << 30;
  static constexpr std::uint64_t kDefaultDiskBytes = std::uint64_t{64} << 30;
  /// A record counts as its subkey, its value and this many bytes, so that tiny ones are not free.
  static constexpr std::uint64_t kRecordOverhead = 256;

  /// The total size of all records. If unset, a memory store uses a quarter of the process's memory
  /// limit, up to kDefaultMemoryBytes, and a disk store half of the disk, up to kDefaultDiskBytes.
  std::optional<std::uint64_t> max_bytes;
  /// The total size of any one peer's records. If unset, half of max_bytes.
  std::optional<std::uint64_t> max_writer_bytes;
  /// The number of subkeys under one key.
  std::uint64_t max_subkeys = 1'000'000;

  // The next three options matter only on disk.

  /// Makes each put wait for the disk, so that it survives a power cut and not just a crash.
  bool sync = false;
  /// Memory for blocks read from disk, indexes and filters included. It is taken as needed.
  std::uint64_t cache_bytes = std::uint64_t{64} << 20;
  /// Opens a snapshot of the records, even if another process has the folder open. Nothing is
  /// written, so the store has to exist, and put() and reclaim() fail.
  bool read_only = false;

  /// The total size of one key's subkeys and values, on disk or in memory. It is limited because a
  /// reader has to hold all of them at once.
  std::uint64_t max_key_bytes = std::uint64_t{256} << 20;

  /// For tools that fill a folder and cannot know the bounds of the node that will use it.
  static StoreOptions unbounded() {
    return {.max_bytes = INT64_MAX,
            .max_writer_bytes = INT64_MAX,
            .max_subkeys = INT64_MAX,
            .max_key_bytes = INT64_MAX};
  }
};

/// Opens a store whose records are lost when the process ends.
std::unique_ptr<Store> open_memory_store(const StoreOptions& options = {});

/// Opens the store in a folder, or creates one if the folder is missing or empty. Fails with
/// `local_failure`, and leaves the folder as it was, if it is in use, unwritable, of a newer
/// format, damaged, or holds unrelated files. Damage to the write-ahead log alone is not a failure:
/// see Store::take_warnings.
Result<std::unique_ptr<Store>> open_disk_store(const std::filesystem::path& folder,
                                               const StoreOptions& options = {});

struct Salvage {
  /// How many records the rebuilt store has.
  std::uint64_t records = 0;
  /// The files of which some part, or all, could not be read.
  std::vector<std::string> damaged_files;
  /// The subfolder of the store that keeps the old files. It is safe to delete.
  std::filesystem::path old_files;
};

/// Rebuilds a damaged store from all the unexpired records that can be read in its files. This
/// needs room for a second copy, and can be run again if it is interrupted.
Result<Salvage> salvage_disk_store(const std::filesystem::path& folder);

}  // namespace hivekad
