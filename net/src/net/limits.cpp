#include "net/limits.hpp"

#include <algorithm>

#include <sys/resource.h>

namespace hivekad::net {

std::size_t descriptor_limit() {
  rlimit descriptors{.rlim_cur = 1024, .rlim_max = 1024};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  return static_cast<std::size_t>(descriptors.rlim_cur);
}

std::size_t default_max_connections() {
  // The other half is for handshakes, dials, the store's files and the program around us.
  return std::min<std::size_t>(descriptor_limit() / 2, 8192);
}

}  // namespace hivekad::net
