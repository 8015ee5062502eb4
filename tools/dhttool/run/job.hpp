#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

#include <hivekad/time.hpp>

namespace hivekad::tools {

inline constexpr std::size_t kMaxJobSize = std::size_t{1} << 20;

/// A job, and the part of it that this launcher runs.
struct Job {
  std::string name;
  std::size_t size = 0;
  std::size_t first_rank = 0;
  std::size_t copies = 0;

  std::vector<std::string> command;
  /// For each copy.
  std::size_t max_restarts = 0;
  Duration grace = std::chrono::seconds(10);
  bool is_raw = false;

  /// Whether other launchers run some of its ranks.
  bool is_shared() const { return copies < size; }
};

}  // namespace hivekad::tools
