// Linked into every test program. Child processes inherit the setting.

#include <cstdlib>

namespace {

[[maybe_unused]] const int kSet = setenv("HIVEKAD_ABORT_ON_BUG", "1", 1);

}  // namespace
