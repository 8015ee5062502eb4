#pragma once

#include <cstdlib>

namespace hivekad::test {

/// While it lives, a bug is handled as it is for users, and does not abort the test.
struct SurvivableBugs {
  SurvivableBugs() { unsetenv("HIVEKAD_ABORT_ON_BUG"); }
  ~SurvivableBugs() { setenv("HIVEKAD_ABORT_ON_BUG", "1", 1); }
};

}  // namespace hivekad::test
