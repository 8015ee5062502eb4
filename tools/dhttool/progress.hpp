#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace hivekad::tools {

/// One line on standard error, if that is a terminal. It leaves no trace.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void show(std::uint64_t done, std::uint64_t total);
  /// Call before printing anything else.
  void erase();
  /// Erases it, and makes the next show() the start of another job.
  void reset();

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  bool is_enabled_;
  bool is_shown_ = false;
  /// The rate counts from the first show().
  std::optional<Clock::time_point> began_;
  std::uint64_t done_at_first_ = 0;
  Clock::time_point drawn_;
};

}  // namespace hivekad::tools
