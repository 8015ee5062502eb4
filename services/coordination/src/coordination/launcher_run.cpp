#include "coordination/launcher_run.hpp"

#include <cstdlib>

namespace hivekad::coordination {

LauncherRun LauncherRun::from_environment() {
  const char* id = std::getenv("HIVEKAD_RUN");
  const char* restarts = std::getenv("HIVEKAD_RESTARTS");
  if (id == nullptr) return {};
  return {id, restarts == nullptr ? 0 : std::strtoll(restarts, nullptr, 10)};
}

}  // namespace hivekad::coordination
