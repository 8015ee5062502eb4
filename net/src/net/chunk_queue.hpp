#pragma once

#include <cstddef>
#include <list>
#include <string>
#include <string_view>

namespace hivekad::net {

/// Bytes that leave in the order they came, for a reader that takes them in pieces.
///
/// They are kept in chunks, so that memory is freed as they leave, and can be used again for a
/// queue of any length. Blocks of many megabytes would leave holes in the heap that few others fit.
template <std::size_t kChunkBytes>
class ChunkQueue {
 public:
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  /// The first bytes, at most kChunkBytes. The queue must not be empty.
  std::string_view front() const { return std::string_view(chunks_.front()).substr(start_); }

  void append(std::string_view bytes) {
    size_ += bytes.size();
    while (!bytes.empty()) {
      if (chunks_.empty() || chunks_.back().size() == kChunkBytes) chunks_.emplace_back();
      const std::string_view piece = bytes.substr(0, kChunkBytes - chunks_.back().size());
      chunks_.back() += piece;
      bytes.remove_prefix(piece.size());
    }
  }

  /// Drops that many of front()'s bytes.
  void drop(std::size_t count) {
    size_ -= count;
    start_ += count;
    if (start_ < chunks_.front().size()) return;
    chunks_.pop_front();
    start_ = 0;
  }

 private:
  std::list<std::string> chunks_;
  std::size_t start_ = 0;
  std::size_t size_ = 0;
};

}  // namespace hivekad::net
