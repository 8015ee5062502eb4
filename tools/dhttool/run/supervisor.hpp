#pragma once

#include <optional>
#include <string>

#include <sys/resource.h>

#include "dhttool/run/copy.hpp"
#include "dhttool/run/job.hpp"
#include "dhttool/run/job_signals.hpp"

namespace hivekad::tools {

struct Failure {
  std::size_t rank = 0;
  /// As a shell would give it.
  int status = 0;
  std::string message;
};

struct JobOutcome {
  /// The first one that no restart followed.
  std::optional<Failure> failure;
  /// The first signal that asked the launcher to stop.
  std::optional<int> signal;
  std::size_t restarts = 0;
};

/// Lets this process open as many files as it may, which has to be enough. Gives the old limit.
Result<rlimit> raise_file_limit(std::size_t copies);

/// Runs the job's copies until none of their processes is left. `variables` say where the swarm is.
JobOutcome supervise(const Job& job, const Variables& variables, const rlimit& open_files,
                     const JobSignals& signals, Output& output);

}  // namespace hivekad::tools
