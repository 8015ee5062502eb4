#pragma once

#include <utility>

namespace hivekad::dht {

/// Guards a function that drains a queue, and that its own handlers may call again. The inner call
/// returns at once, and the outer one picks up the new work. The flag is restored even after an
/// exception.
class Reentry {
 public:
  explicit Reentry(bool& is_running) : flag_(is_running), is_inner_(std::exchange(flag_, true)) {}
  Reentry(const Reentry&) = delete;
  Reentry& operator=(const Reentry&) = delete;
  ~Reentry() { flag_ = is_inner_; }

  bool is_inner() const { return is_inner_; }

 private:
  bool& flag_;
  const bool is_inner_;
};

}  // namespace hivekad::dht
