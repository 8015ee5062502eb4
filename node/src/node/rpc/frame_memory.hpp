#pragma once

#include <cstddef>
#include <memory>
#include <mutex>

#include <hivekad/stream.hpp>

namespace hivekad::node {

/// The default allocator of one stream's frames. The kernel clears fresh memory page by page, so
/// the last large buffer that was dropped is kept for the next large frame, if that has the same
/// size.
class FrameMemory : public std::enable_shared_from_this<FrameMemory> {
 public:
  /// The buffer may outlive this object, and be dropped on any thread.
  Buffer allocate(std::size_t size);

 private:
  using Block = std::unique_ptr<char[]>;

  Block take_spare(std::size_t size);
  void keep(Block block, std::size_t size);

  std::mutex mutex_;
  Block spare_;
  std::size_t spare_size_ = 0;
};

}  // namespace hivekad::node
