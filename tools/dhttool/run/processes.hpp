#pragma once

#include <csignal>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

// What the launcher and its subreapers need to know of processes and signals.

namespace hivekad::tools {

struct Process {
  pid_t id = 0;
  pid_t group = 0;
};

/// This process's children, their children, and so on.
std::vector<Process> descendants();

sigset_t signal_set(std::initializer_list<int> signals);

/// The next signal of a non-blocking signalfd.
std::optional<int> take_signal(int descriptor);

inline bool asks_for_stop(int signal) {
  return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

/// "SIGTERM", or "signal 40".
std::string signal_name(int signal);

}  // namespace hivekad::tools
