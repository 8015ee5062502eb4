#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dhttool/inspect/probe.hpp"

namespace hivekad::tools {

/// One step of joining through a seed.
struct Finding {
  enum class State { ok, unknown, warning, failed };

  std::string_view check;
  State state = State::ok;
  std::string detail;
  /// What to do about a warning or a failure.
  std::string advice;
  /// For the exit status of a failure.
  ErrorCode code = ErrorCode::unreachable;
};

/// Takes the steps in order, up to the first that fails.
std::vector<Finding> check_up(Probe& probe, const Address& seed);

}  // namespace hivekad::tools
