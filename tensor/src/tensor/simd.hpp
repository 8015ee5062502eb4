#pragma once

#include <atomic>

// Chooses vector instructions at run time, so that one build runs on any processor. It does not use
// target_clones, whose resolvers run before ThreadSanitizer has started. Fused multiply-add stays
// off, so that both paths round alike.

namespace hivekad::tensor {

/// Whether the processor has AVX2 and F16C. Tests clear it to reach the portable path.
std::atomic<bool>& has_avx2();

#if defined(__x86_64__)
template <class Loop>
[[gnu::target("avx2,f16c"), gnu::flatten]] auto run_with_avx2(Loop loop) {
  return loop();
}
#endif

/// Runs a lambda that is compiled once for each instruction set. It should capture by value, since
/// the compiler must assume that a store through `char*` changes whatever is behind a reference.
template <class Loop>
auto vectorised(Loop loop) {
#if defined(__x86_64__)
  if (has_avx2().load(std::memory_order_relaxed)) return run_with_avx2(loop);
#endif
  return loop();
}

}  // namespace hivekad::tensor
