#pragma once

#include <memory>
#include <string_view>
#include <thread>

#include <hivekad/time.hpp>

namespace hivekad::tools {

/// Writes to a descriptor from a thread of its own, so that a slow reader delays no signal and no
/// restart. O_NONBLOCK would do that too, but for every process that shares the descriptor.
class Writer {
 public:
  explicit Writer(int descriptor);
  /// Gives up on what is not yet written.
  ~Writer();

  /// Never blocks, so callers must heed is_full(). After a failed write, the text is dropped.
  void write(std::string_view text);
  bool is_full() const;
  /// The errno of the write that failed, or 0.
  int error() const;
  /// Waits until all is written, for at most that long.
  void flush(Duration limit);

 private:
  struct State;

  /// Shared with the thread, which may be stuck in a write when we go.
  std::shared_ptr<State> state_;
  std::thread thread_;
};

}  // namespace hivekad::tools
