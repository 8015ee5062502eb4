#include "net/limits.hpp"

#include <algorithm>

#include <sys/resource.h>

namespace hivekad::net {

std::size_t default_max_connections() {
  // The other half is for handshakes, dials, the store's files and the program around us.
  rlimit descriptors{.rlim_cur = 1024, .rlim_max = 1024};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return static_cast<std::size_t>(std::min<rlim_t>(descriptors.rlim_cur / 2, 8192));
}

}  // namespace hivekad::net
