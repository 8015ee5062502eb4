#include "core/memory_limit.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>

#include <sys/resource.h>
#include <unistd.h>

namespace hivekad {
namespace {

/// The least that `file` says in this control group or in one above it.
std::uint64_t limit_in(const std::filesystem::path& root, std::filesystem::path group,
                       const char* file) {
  std::uint64_t least = UINT64_MAX;
  for (group = group.relative_path();; group = group.parent_path()) {
    // It may be missing, or say "max".
    if (std::uint64_t limit = 0; std::ifstream(root / group / file) >> limit) {
      least = std::min(least, limit);
    }
    if (group.empty()) return least;
  }
}

}  // namespace

std::uint64_t memory_limit() {
  auto least = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) {
      least = std::min<std::uint64_t>(least, limit.rlim_cur);
    }
  }
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (controllers.empty())
      least = std::min(least, limit_in("/sys/fs/cgroup", path, "memory.max"));
    if (controllers == "memory") {
      least = std::min(least, limit_in("/sys/fs/cgroup/memory", path, "memory.limit_in_bytes"));
    }
  }
  return least;
}

}  // namespace hivekad
