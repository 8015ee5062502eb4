#pragma once

#include <hivekad/node.hpp>

#include "dhttool/run/supervisor.hpp"

namespace hivekad::tools {

/// Runs a job with --restart-all. Its launchers are a Group, and each generation is one attempt.
/// `timeout` bounds each wait for a generation.
Result<JobOutcome> run_attempts(Node& node, Supervision supervision, Duration timeout);

}  // namespace hivekad::tools
