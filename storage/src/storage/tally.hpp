#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "storage/folder.hpp"

namespace hivekad::storage {

/// A small file that says how far the database had got. RocksDB takes a log or a manifest that has
/// been cut short, or a missing log, for one that was never longer; this shows that it was. It is
/// not synced, so after a power cut it may lag, and then says less.
class Tally {
 public:
  struct Progress {
    /// RocksDB's number for the last change of a row.
    std::uint64_t sequence = 0;
    std::uint64_t records = 0;
  };

  /// Reads the file, if there is one.
  explicit Tally(std::filesystem::path folder);

  // As they were then.
  const Progress& progress() const { return progress_; }
  bool needs_rebuild() const { return needs_rebuild_; }
  bool is_manifest_cut_short() const;

  /// Makes the file if need be. Until then, and on a full disk, the calls below do nothing.
  void open();
  void note(const Progress& progress);
  /// Leaves out some of a quick succession of small writes, to which it would add a tenth.
  void note_now_and_then(const Progress& progress);
  /// Notes what that left out.
  void catch_up();
  /// Any thread may call it.
  void note_manifest() const;
  /// It is on the disk when this returns.
  void note_rebuild(bool is_needed);

 private:
  struct Manifest {
    std::uint64_t number = 0;
    std::uint64_t bytes = 0;
  };

  std::filesystem::path manifest_path(std::uint64_t number) const;
  Manifest current_manifest() const;
  void write(std::size_t first, std::initializer_list<std::uint64_t> numbers) const;

  const std::filesystem::path folder_;
  std::optional<Descriptor> file_;
  Progress progress_;
  Manifest manifest_;
  bool needs_rebuild_ = false;
  std::optional<Progress> unnoted_;
  std::uint64_t noted_sequence_ = 0;
  std::chrono::steady_clock::time_point noted_at_;
};

}  // namespace hivekad::storage
