#include "core/check.hpp"

#include <cstdio>
#include <cstdlib>

namespace hivekad {

void fail_check(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "hivekad: internal error at %s:%d: %s does not hold\n", file, line,
               condition);
  std::abort();
}

void abort_if_bugs_are_fatal(std::string_view what) {
  if (std::getenv("HIVEKAD_ABORT_ON_BUG") == nullptr) return;
  std::fprintf(stderr, "hivekad: internal error: %.*s\n", static_cast<int>(what.size()),
               what.data());
  std::abort();
}

}  // namespace hivekad
