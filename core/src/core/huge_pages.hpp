#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include <sys/mman.h>

namespace hivekad {

constexpr std::size_t kHugePageBytes = 2 << 20;

/// A hint for the huge pages that lie wholly inside the block.
inline void advise_huge_pages(std::span<char> block, int advice) {
  void* start = block.data();
  std::size_t size = block.size();
  if (std::align(kHugePageBytes, kHugePageBytes, start, size) == nullptr) return;
  madvise(start, size - size % kHugePageBytes, advice);
}

/// For fresh memory that is about to be filled. Faulting it in by small pages costs more than most
/// work on its bytes.
inline void prepare_to_fill(std::span<char> block) {
  advise_huge_pages(block, MADV_HUGEPAGE);
}

}  // namespace hivekad
