#pragma once

#include <csignal>
#include <optional>

#include <hivekad/files.hpp>

namespace hivekad::tools {

/// The signals that the launcher passes on. It holds them back from the start, and must be made
/// before any thread, so that all threads inherit the mask.
class JobSignals {
 public:
  JobSignals();

  /// While no copy runs, a signal may stop or end the launcher as it would any program.
  void release() const;
  void hold() const;

  /// Readable when take() has a signal.
  int descriptor() const { return descriptor_.get(); }
  std::optional<int> take() const;

 private:
  sigset_t signals_;
  Descriptor descriptor_;
};

}  // namespace hivekad::tools
