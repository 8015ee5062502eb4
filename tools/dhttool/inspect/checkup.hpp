#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dhttool/inspect/prober.hpp"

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
std::vector<Finding> check_up(Prober& prober, const net::Multiaddr& seed, bool has_swarm_key);

}  // namespace hivekad::tools
