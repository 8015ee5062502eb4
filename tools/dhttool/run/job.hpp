#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/time.hpp>

namespace hivekad::tools {

inline constexpr std::size_t kMaxJobSize = std::size_t{1} << 20;

/// A job, and the part of it that this launcher runs.
struct Job {
  std::string name;
  std::size_t size = 0;
  /// With fewer ranks than `size`, down to this many, the job goes on.
  std::size_t min_size = 0;
  /// Otherwise the launchers agree on it.
  std::optional<std::size_t> first_rank;
  std::size_t copies = 0;

  std::vector<std::string> command;
  /// For each copy, or with `restart_all` for the job.
  std::size_t max_restarts = 0;
  bool restart_all = false;
  bool allow_minority = false;
  Duration grace = std::chrono::seconds(10);
  bool is_raw = false;

  /// Whether other launchers run some of its ranks.
  bool is_shared() const { return copies < size; }
};

}  // namespace hivekad::tools
