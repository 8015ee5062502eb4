#include "node/rpc/frame_memory.hpp"

#include <utility>

#include "core/huge_pages.hpp"

namespace hivekad::node {

Buffer FrameMemory::allocate(std::size_t size) {
  if (size < kHugePageBytes) {
    const auto bytes = std::make_shared_for_overwrite<char[]>(size);
    return {{bytes.get(), size}, bytes};
  }
  Block block = take_spare(size);
  if (!block) {
    block = std::make_unique_for_overwrite<char[]>(size);
    prepare_to_fill({block.get(), size});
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
  advise_huge_pages({block.get(), size}, MADV_FREE);
  const std::lock_guard lock(mutex_);
  spare_.swap(block);
  spare_size_ = size;
}

}  // namespace hivekad::node
