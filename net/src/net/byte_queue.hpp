#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hivekad::net {

/// Empties a string and frees its memory, which clear() would keep.
inline void release(std::string& bytes) {
  std::string().swap(bytes);
}

/// Bytes that leave in the order they came. It holds no memory while empty.
class ByteQueue {
 public:
  std::string_view view() const { return std::string_view(bytes_).substr(start_); }
  std::size_t size() const { return bytes_.size() - start_; }
  bool empty() const { return size() == 0; }

  void append(std::string_view bytes) {
    if (start_ > size()) {
      bytes_.erase(0, start_);
      start_ = 0;
    }
    bytes_ += bytes;
  }

  void drop(std::size_t count) {
    start_ += count;
    // Budgets count what is left, so a long queue must not hold on to what has gone.
    constexpr std::size_t kMostKept = 1 << 20;
    if (!empty() && (start_ < kMostKept || start_ < size())) return;
    std::string(view()).swap(bytes_);
    start_ = 0;
  }

 private:
  std::string bytes_;
  std::size_t start_ = 0;
};

}  // namespace hivekad::net
