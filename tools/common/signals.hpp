#pragma once

#include <atomic>
#include <csignal>
#include <optional>
#include <stop_token>
#include <string_view>
#include <thread>

#include <hivekad/time.hpp>

namespace hivekad::tools {

/// Ends the process as the signal would have, so that a calling shell stops too.
[[noreturn]] void die_of(int number);

/// Lets SIGINT and SIGTERM end the process, even if it is a container's first, for which the kernel
/// drops a signal that has no handler.
void end_on_stop_signals();

/// Holds SIGINT and SIGTERM back until wait(). It must be made before any thread, so that all
/// threads inherit the mask.
class StopSignals {
 public:
  StopSignals();

  /// The name of the signal that came, or nothing if the time ran out first.
  std::optional<std::string_view> wait(Duration limit) const;

 private:
  sigset_t signals_{};
};

/// Lets a command tidy up after SIGINT or SIGTERM. It too must be made before any thread.
class Interruption {
 public:
  Interruption();

  /// Until this is called, and at any second signal, the process ends at once.
  std::stop_token catch_signals();

  /// If a signal came, ends the process as it would have, so that a calling shell stops too.
  void pass_on() const;

 private:
  StopSignals signals_;
  std::atomic<bool> is_catching_ = false;
  std::atomic<int> caught_ = 0;
  std::stop_source stop_;
  std::jthread listener_;
};

}  // namespace hivekad::tools
