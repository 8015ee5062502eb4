#include "node/rpc/frame_memory.hpp"

#include <utility>

#include <sys/mman.h>

namespace hivekad::node {
namespace {

constexpr std::size_t kHugePage = 2 << 20;

/// A hint for the huge pages that lie wholly inside the block.
void advise(void* block, std::size_t size, int advice) {
  if (std::align(kHugePage, kHugePage, block, size) == nullptr) return;
  madvise(block, size - size % kHugePage, advice);
}

}  // namespace

Buffer FrameMemory::allocate(std::size_t size) {
  if (size < kHugePage) {
    const auto bytes = std::make_shared_for_overwrite<char[]>(size);
    return {{bytes.get(), size}, bytes};
  }
  Block block = take_spare(size);
  if (!block) {
    block = std::make_unique_for_overwrite<char[]>(size);
    // Faulting a large buffer in by small pages costs more than decrypting it.
    advise(block.get(), size, MADV_HUGEPAGE);
  }
  const auto give_back = [weak = weak_from_this(), size](char* bytes) {
    Block dropped(bytes);
    if (const auto self = weak.lock()) self->keep(std::move(dropped), size);
  };
  const std::shared_ptr<char[]> bytes(block.release(), give_back);
  return {{bytes.get(), size}, bytes};
}

FrameMemory::Block FrameMemory::take_spare(std::size_t size) {
  const std::lock_guard lock(mutex_);
  if (spare_size_ != size) spare_.reset();
  return std::move(spare_);
}

void FrameMemory::keep(Block block, std::size_t size) {
  // The kernel may take the pages back if memory gets short.
  advise(block.get(), size, MADV_FREE);
  const std::lock_guard lock(mutex_);
  spare_.swap(block);
  spare_size_ = size;
}

}  // namespace hivekad::node
