#pragma once

#include <string_view>

// How a bug of ours is made known. Bad input and failures of the system are Results instead.

namespace hivekad {

[[noreturn]] void fail_check(const char* condition, const char* file, int line);

/// For a bug that the process can survive. With HIVEKAD_ABORT_ON_BUG in the environment, as in
/// every test, it prints `what` and aborts.
void abort_if_bugs_are_fatal(std::string_view what);

}  // namespace hivekad

/// Aborts, in every build, unless the invariant holds. Going on could lose or corrupt records.
#define HIVEKAD_CHECK(condition) \
  ((condition) ? void() : ::hivekad::fail_check(#condition, __FILE__, __LINE__))
