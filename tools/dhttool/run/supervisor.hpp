#pragma once

#include <functional>
#include <optional>
#include <string>

#include <sys/resource.h>

#include "dhttool/run/copy.hpp"
#include "dhttool/run/job.hpp"
#include "dhttool/run/job_signals.hpp"
#include "dhttool/run/placement.hpp"

namespace hivekad::tools {

struct Failure {
  std::size_t rank = 0;
  /// As a shell would give it.
  int status = 0;
  std::string message;
  /// No restart can help.
  bool is_final = false;
  /// Since the copies began to start.
  Duration after{};
};

struct JobOutcome {
  /// The first one that no restart followed.
  std::optional<Failure> failure;
  /// The first signal that asked the launcher to stop.
  std::optional<int> signal;
  std::size_t restarts = 0;
  /// The copies were stopped because `Supervision::is_superseded` said so.
  bool was_superseded = false;
};

/// Lets this process open as many files as it may, which has to be enough. Gives the old limit.
Result<rlimit> raise_file_limit(std::size_t copies);

/// What all starts of this launcher's copies have in common.
struct Supervision {
  const Job& job;
  /// These say where the swarm is.
  Variables variables;
  rlimit open_files{};
  const JobSignals& signals;
  Output& output;
  /// If set, it is asked all the time, and the copies are stopped once it is true.
  std::function<bool()> is_superseded;
};

/// Runs the job's copies until none of their processes is left.
JobOutcome supervise(const Supervision& supervision, const Placement& placement);

}  // namespace hivekad::tools
