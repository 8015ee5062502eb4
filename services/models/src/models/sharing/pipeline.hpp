#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>

#include <hivekad/time.hpp>

#include "models/sharing/bits.hpp"

namespace hivekad::models {

/// The chunks that one holder owes, in the order in which it will answer.
///
/// Too few leave the link idle for part of each round trip. Too many wait at a busy holder while
/// others could send them. So the depth grows while answers come quickly, and shrinks otherwise.
class Pipeline {
 public:
  struct Request {
    ChunkNumber chunk;
    Instant made;
  };

  const std::deque<Request>& requests() const { return requests_; }
  bool empty() const { return requests_.empty(); }
  std::size_t depth() const { return depth_; }
  bool has_room() const { return requests_.size() < depth_; }

  void note_round_trip(Duration time) { quickest_ = std::min(quickest_, time); }
  void push(ChunkNumber chunk, Instant now) { requests_.push_back({chunk, now}); }

  /// The oldest request has been answered. One holder among many need not keep the link busy.
  Request pop(Instant now, bool is_one_of_many) {
    const Request oldest = requests_.front();
    note_round_trip(now - oldest.made);
    if (now - oldest.made > 2 * quickest_ + kSlack) {
      depth_ = std::max<std::size_t>(depth_ - 1, is_one_of_many ? 1 : 2);
    } else if (!has_room()) {
      depth_ = std::min(depth_ + 1, kMost);
    }
    requests_.pop_front();
    return oldest;
  }

 private:
  static constexpr std::size_t kMost = 512;
  static constexpr Duration kSlack = std::chrono::milliseconds(50);

  std::deque<Request> requests_;
  std::size_t depth_ = 1;
  Duration quickest_ = kForever;
};

}  // namespace hivekad::models
