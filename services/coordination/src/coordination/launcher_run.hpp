#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hivekad::coordination {

/// Which start of `dhttool run` a process belongs to.
struct LauncherRun {
  /// HIVEKAD_RUN, which is "FAMILY-RANDOM". It is empty in a process that the launcher did not
  /// start, and stays the same when one rank is restarted alone.
  std::string id;
  /// HIVEKAD_RESTARTS.
  std::int64_t restarts = 0;

  static LauncherRun from_environment();

  /// Whether this process is a restart of the other one, given that both have the same rank.
  bool resumes(const LauncherRun& earlier) const {
    return !id.empty() && id == earlier.id && restarts > earlier.restarts;
  }
};

/// The part of a run's id that all starts of the same launcher command share.
inline std::string_view family_of(std::string_view run_id) {
  return run_id.substr(0, run_id.find('-'));
}

}  // namespace hivekad::coordination
