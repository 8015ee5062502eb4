#pragma once

#include <string_view>

#include <sys/resource.h>

#include <hivekad/time.hpp>

// A subreaper is this program again, standing between the launcher and one copy of the command. It
// adopts whatever the copy leaves behind, and exits only when all of that is gone. Being a process
// of its own, it can do so after the launcher was killed, and can fork with no threads about.

namespace hivekad::tools {

/// The argv[0] that makes this program a subreaper. The command follows it.
inline constexpr std::string_view kSubreaperName = "hivekad-keeper";

/// The subreaper's socket to the launcher. It reads SubreaperSettings, and then signals to pass on,
/// each an int. When the socket closes, it kills everything.
inline constexpr int kSubreaperSocket = 3;

struct SubreaperSettings {
  /// From a signal that asks for a stop until SIGKILL.
  Duration grace;
  /// The limit that the launcher had before it raised its own.
  rlimit open_files;
};

struct SubreaperReport {
  enum class Kind {
    started,     ///< The value is the command's process id, and that of its group.
    cannot_run,  ///< The value is an errno.
    overdue,     ///< The grace period ran out, and the command is being killed.
    exited,      ///< The value is a wait status.
  };
  Kind kind;
  int value;
};

/// Gives the subreaper's exit status.
int run_subreaper(char** command);

}  // namespace hivekad::tools
