#include "dhttool/heap.hpp"

#include <cstddef>
#include <cstdlib>

#include <malloc.h>
#include <sys/mman.h>

namespace hivekad::tools {

void prepare_heap_for_large_values() {
  // All threads share one heap, which keeps freed blocks for the next copy.
  constexpr int kLargestFromHeap = 32 << 20;
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, kLargestFromHeap);
  mallopt(M_TRIM_THRESHOLD, 2 * kLargestFromHeap);

  // The heap's next 28 MiB come in huge pages, if the kernel has them. They take no memory until
  // they are used.
  constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;
  constexpr std::size_t kAdvisedBytes = 14 * kHugePageBytes;
  void* const block = std::aligned_alloc(kHugePageBytes, kAdvisedBytes);
  if (block != nullptr) madvise(block, kAdvisedBytes, MADV_HUGEPAGE);
  std::free(block);
}

}  // namespace hivekad::tools
